"""Hop predictors that need no training by gradient descent, one family a file."""
