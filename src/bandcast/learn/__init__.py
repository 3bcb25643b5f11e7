"""Network cells, the training loop, scores and saving."""
