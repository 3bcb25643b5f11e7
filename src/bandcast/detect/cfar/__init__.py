"""Constant false-alarm rate tests on arrays of power."""
