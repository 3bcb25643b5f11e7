"""How easy a hop sequence is to guess."""
