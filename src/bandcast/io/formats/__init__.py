"""One module for each format of sweeps."""
