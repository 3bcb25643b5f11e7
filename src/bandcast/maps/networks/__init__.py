"""Networks over space, and the first guess that they correct."""
