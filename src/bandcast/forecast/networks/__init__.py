"""The forecasters that are trained from scratch on each log, with JAX."""
