"""The formats that IQ recordings are stored in."""
