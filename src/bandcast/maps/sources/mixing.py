"""From the powers of sources, and their chances of being on, to a level and how sure it is."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bandcast.maps.sources import switching


class Guess(NamedTuple):
    """Arrays over cells."""

    mean_db: np.ndarray
    switching: np.ndarray  # the variance that comes from not knowing which sources are on
    placing: np.ndarray  # the variance that comes from not knowing their powers here
    noise: np.ndarray  # the variance that the sources do not explain
    p_busy: np.ndarray

    @property
    def sd_db(self) -> np.ndarray:
        return np.sqrt(self.switching + self.placing + self.noise)


def mixed(
    on: np.ndarray, power_db: np.ndarray, variance: np.ndarray, noise_db: np.ndarray, threshold_db: np.ndarray
) -> Guess:
    """Over all states of the sources, which are taken to be independent.

    `on` is (cell, source). `power_db` and its `variance` have the steady power before the sources.
    """
    chance = np.ones((len(on), 1), np.float32)
    for source in on.T[:, :, None]:
        chance = np.c_[chance * (1 - source), chance * source]
    parts = np.c_[np.ones(chance.shape[1]), switching.bits(on.shape[1])].astype(np.float32).T
    power = 10 ** (np.minimum(power_db - power_db[:, :1], 80) / 10)
    total = power @ parts
    # A source's error moves the level by its share of the power.
    level_db, placing = power_db[:, :1] + 10 * np.log10(total), (power**2 * variance) @ parts / total**2
    # An uncertain power adds more when it is high than it takes when it is low.
    lift_db = np.log(10) / 20 * ((power * variance) @ parts / total - placing)
    level_db += lift_db / np.sqrt(1 + (lift_db / 2) ** 2)
    noise, mean_db = noise_db**2, (chance * level_db).sum(1)
    over = (level_db - threshold_db[:, None]) / np.sqrt(placing + noise[:, None])
    spread = (level_db - mean_db[:, None]) ** 2
    switched, placed, p_busy = ((chance * x).sum(1) for x in (spread, placing, special.ndtr(over)))
    return Guess(mean_db, switched, placed, noise, np.clip(p_busy, 0, 1))
