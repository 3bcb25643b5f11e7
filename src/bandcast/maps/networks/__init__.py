"""Networks over space, which correct the first guess of `sources`."""
