"""A recovered generator names one channel or none. These judge such guesses, and make them probabilities."""

import numpy as np


def share_right(index: np.ndarray, truth: np.ndarray) -> float:
    """Among the places where neither is -1. A few right guesses do not yet make it 1."""
    tested = (index >= 0) & (truth >= 0)
    return float((index == truth)[tested].sum() / (tested.sum() + 2))


def trusted(index: np.ndarray, hits: float, shares: np.ndarray) -> np.ndarray:
    """Probabilities from guesses that are right so often. A guess of -1 is none."""
    known = index >= 0
    chances = (1 - hits * known[..., None]) * shares
    chances[known, index[known]] += hits
    return chances
