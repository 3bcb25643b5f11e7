"""Bursts in a recording of IQ samples."""
