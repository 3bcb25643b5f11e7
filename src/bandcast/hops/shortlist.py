"""Which families are worth fitting to a sequence, for `auto` and for the audit."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import special

from bandcast.hops import levels
from bandcast.hops.interface import Hops, Predictor

MAPS = "polynomial", "local", "kernel"
NETWORKS = "ntcn-gru", "tcn-embedded", "lstm", "tcn", "tcn-gru"
_GENERATORS = "textbook", "truncated", "parity"
_FOR_LABELS = "periodic", "recurrence", "markov", "recency", *_GENERATORS, "quantised", *MAPS
_FOR_VALUES = "polynomial", "periodic", "recurrence", "local", "kernel", "markov", "truncated"
_LEAST_FOR_NETWORKS = 500  # hops
_FARTHEST = 100  # across so many missed slots, only a period helps
_MOST_HOPS = 20_000
_LAGS, _NEAR_LAGS = 24, 8  # as far back as `kernel` looks, and as a network does
_RISK = 0.02  # of taking independent hops for dependent ones, which only costs time


@dataclass(frozen=True, eq=False)
class Shortlist:
    """`networks` is how many to try whatever the hops are like. None tries one, where it could help."""

    hops: Hops
    networks: int | None

    @property
    def names(self) -> list[str]:
        """The families that may be tried, the cheapest first."""
        if self.hops.wait() > _FARTHEST:
            return ["periodic"]
        networks = NETWORKS[: 1 if self.networks is None else self.networks]
        own = _FOR_VALUES if self.hops.channels is None else _FOR_LABELS
        return [*own, *(networks if len(self.hops) >= _LEAST_FOR_NETWORKS else ())]

    def worth(self, name: str, tried: Iterable[Predictor]) -> bool:
        """Whether this family could still beat those that were tried.

        Maps and networks are slow. They learn only how a hop depends on the few before it, so they need a
        sign that it does, and have nothing to add once the map behind the channels is known.
        """
        slow_map = name in ("quantised", *MAPS) and self.hops.channels is not None
        if slow_map or (name in NETWORKS and self.networks is None):
            return self._dependent and not any(getattr(each, "sharp", False) for each in tried)
        return True

    @cached_property
    def _dependent(self) -> bool:
        """Whether a hop depends on one earlier hop, on two, or on a whole run, in coarse or fine bands."""
        hops = self.hops[-_MOST_HOPS:]
        if hops.channels is None:
            hops = levels.rounded(hops, levels.of(hops.values))
        count = len((hops := hops.alone()).shares())
        index = hops.index(np.column_stack([hops.values, hops.lagged(_LAGS)])).T
        tests = [(bands, [lag]) for bands in (3, 8, 64) for lag in range(1, _LAGS + 1)]
        tests += [(bands, [1]) for bands in (16, 32, 256)]
        tests += [(8, list(pair)) for pair in combinations(range(1, _NEAR_LAGS + 1), 2)]
        tests += [(count, list(range(1, k))) for k in range(4, 13) if count**k <= len(hops)]
        least = min(_independence(index[[0, *lags]], count, bands) for bands, lags in tests)
        return least < _RISK / len(tests)


def _independence(index: np.ndarray, channels: int, bands: int) -> float:
    """The p-value of Pearson's χ², between the band of the first row's channel and those of the others."""
    band = index[:, (index >= 0).all(axis=0)] * bands // channels
    cell = bands ** np.arange(len(band)) @ band
    table = np.bincount(cell, minlength=bands ** len(band)).reshape(-1, bands)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return 1.0
    squares = table.sum() * ((table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1)
    return float(special.chdtrc((table.shape[0] - 1) * (table.shape[1] - 1), squares))
