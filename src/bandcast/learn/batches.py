"""The steps of every training: their rows, their rates, and the deadline. It needs no JAX."""

from collections.abc import Callable, Iterator

import numpy as np

from bandcast.learn import deadline

_WARM_STEPS = 10


def paced(
    n_rows: int, batch_size: int, steps: int, schedule: Callable[[float], float], rng: np.random.Generator
) -> Iterator[tuple[int, np.ndarray, float]]:
    """Each step's number from 1, its rows, and its share of the learning rate, until any deadline.

    `schedule` gives that share from the share of the steps that are done. No row repeats before all are used.
    """
    order = np.concatenate([rng.permutation(n_rows) for _ in range(steps * batch_size // n_rows + 1)])
    for done, rows in enumerate(order[: steps * batch_size].reshape(steps, batch_size)):
        if deadline.passed():
            return
        yield done + 1, rows, min(1, (done + 1) / _WARM_STEPS) * schedule(done / steps)
