"""Networks that predict hops: NTCN-GRU, its parts, and the earlier methods."""
