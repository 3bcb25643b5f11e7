"""`pretrained`: a small network that learnt from simulated bands, and is adapted to each log in NumPy."""
