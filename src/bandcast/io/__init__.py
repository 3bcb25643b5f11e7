"""Reading and writing. `reader` opens sweeps, `recordings` opens IQ, and `writer` saves."""
