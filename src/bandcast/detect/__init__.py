"""CFAR, the noise floor, occupancy and signals."""
