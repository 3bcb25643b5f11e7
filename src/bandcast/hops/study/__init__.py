"""The experiment of the paper on NTCN-GRU, rerun and extended."""
