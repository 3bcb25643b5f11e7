"""What a sweeping receiver does to the air: its clock, its tunings and its noise."""

import numpy as np

_OUTAGE_SHARE = 0.01, 0.03  # of the log's length
_DRIFT_WAVES = 32
_DRIFT_SWEEPS = 60  # the drift's correlation falls to 0.6 over this many sweeps


def slots(rng: np.random.Generator, sweeps: int, gaps: int) -> np.ndarray:
    """The slot of each sweep, with `gaps` outages of at least five slots between them."""
    steps = np.ones(sweeps - 1, np.int64)
    after = rng.choice(sweeps - 1, min(gaps, sweeps - 1), replace=False)
    steps[after] += np.maximum(5, sweeps * rng.uniform(*_OUTAGE_SHARE, len(after))).astype(np.int64)
    return np.r_[0, np.cumsum(steps)]


def drift(rng: np.random.Generator, slot: np.ndarray) -> np.ndarray:
    """A smooth, nearly Gaussian wander of mean 0 and variance 1: a sum of slow waves of random phase."""
    rate = rng.normal(0, 1 / _DRIFT_SWEEPS, _DRIFT_WAVES)
    phase = rng.uniform(0, 2 * np.pi, _DRIFT_WAVES)
    return np.cos(slot[:, None] * rate + phase).sum(axis=1) * np.sqrt(2 / _DRIFT_WAVES)


def tunings(bins: int, hops: int) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's hop, and its share of the sag: 0 in the middle of a hop and 1 at both edges."""
    hop = np.arange(bins) * min(hops, bins) // bins
    first, last = np.searchsorted(hop, hop), np.searchsorted(hop, hop, "right") - 1
    return hop, ((2 * np.arange(bins) - first - last) / np.maximum(last - first, 1)) ** 4


def scatter_db(rng: np.random.Generator, shape: tuple[int, int], averages: float) -> np.ndarray:
    """Measured over mean power, for Gaussian noise averaged over independent FFTs: Gamma(n) / n."""
    ratio = rng.standard_gamma(averages, shape, np.float32) / np.float32(averages)
    return 10 * np.log10(np.maximum(ratio, np.finfo(np.float32).tiny))
