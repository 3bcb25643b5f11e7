"""The logs of a recommendation together: a channel must be clear in every one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bandcast.advise import ranking, several_logs, wording
from bandcast.advise.evidence import combined
from bandcast.advise.picks import backups
from bandcast.advise.picks.one_log import Site
from bandcast.channels import Channels
from bandcast.forecast.model import Model
from bandcast.plans import Plan


@dataclass(frozen=True)
class Sites:
    """Each has the same candidates, and `some` always holds places among those."""

    each: list[Site]
    seed: int

    @property
    def found(self) -> Channels:
        return self.each[0].found

    @cached_property
    def table(self) -> pd.DataFrame:
        return combined([site.evidence.table for site in self.each])

    def merit(self, some: np.ndarray, chance: np.ndarray) -> np.ndarray:
        looks = min(site.looks for site in self.each)
        ceiling = float(np.prod([site.ceiling for site in self.each]))
        return ranking.merit(chance, self.table.iloc[some], self.found[some], looks, ceiling)

    def shortlist(self, count: int, n_backups: int) -> np.ndarray:
        """The candidates that are worth a forecast."""
        every, evidence = np.arange(len(self.found)), [site.evidence for site in self.each]
        if isinstance(self.each[0].model, Model) and not n_backups:  # it forecasts them all anyway
            return every
        score = self.merit(every, self.table["record"].to_numpy())
        pool = ranking.contenders(evidence, score, count + n_backups)
        short = ranking.shortlist(evidence, pool, score, count + n_backups)
        if not n_backups or len(short) == len(pool):
            return short
        helpful = backups.shortlist(self._windows(pool), self.found[pool], score[pool], count, n_backups)
        return np.union1d(short, pool[helpful])

    def choose(
        self, some: np.ndarray, chance: np.ndarray, score: np.ndarray, count: int, n_backups: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The main channels and the backups, as places in `some`."""
        found = self.found[some]
        mains = ranking.best_apart(found, score, count)
        if not (n_backups and len(mains)):
            return mains, mains[:0]
        failures = backups.Failures.of(chance.clip(max=0.999), self._windows(some), found)
        return mains, failures.backups(mains, n_backups, found, score, self.seed)

    def described(
        self, some: np.ndarray, p_clear: np.ndarray, n_main: int, plan: Plan | None
    ) -> pd.DataFrame:
        """The rows that `recommend` returns. The first `n_main` are main channels."""
        found = self.found[some]
        # A pick with a higher chance than one before it is tied with that one, or too deaf to prove it.
        p_clear = np.r_[pd.Series(p_clear[:n_main]).cummin(), np.fmin(p_clear[n_main:], p_clear[:1])]
        history = pd.concat(dict(enumerate(site.history(some) for site in self.each)), names=["log", "pick"])
        busiest = history.sort_values(["occupancy", "occupancy_high"]).groupby("pick").tail(1)
        busiest = busiest.sort_index(level="pick")
        placed = {"freq_hz": found.freq_hz, "bandwidth_hz": found.bandwidth_hz}
        picks = pd.DataFrame({
            **(placed if plan is None or found.row is None else plan[found.row].table()),
            "role": np.where(np.arange(len(some)) < n_main, "main", "backup"),
            "p_clear": p_clear,
            "p_any": self._p_any(some, p_clear),
            **busiest.reset_index(drop=True),
            **{name: self.table[name].to_numpy()[some] for name in ("level_db", "sag_db", "distance_hz")},
        })  # fmt: skip
        names = several_logs.names([site.log for site in self.each]) if len(self.each) > 1 else [""]
        picks["reason"] = [
            wording.reason(pick, self.each[number].false_alarms, names[number])
            for pick, number in zip(picks.itertuples(), busiest.index.get_level_values("log"), strict=True)
        ]
        return picks

    def _p_any(self, some: np.ndarray, p_clear: np.ndarray) -> np.ndarray:
        if len(some) < 2 or np.isnan(p_clear[0]):
            return p_clear.copy()
        first = some[: backups.MOST_TOGETHER]
        chance = np.nan_to_num(p_clear[: len(first)])
        failures = backups.Failures.of(chance, self._windows(first), self.found[first])
        return np.pad(failures.p_any(self.seed), (0, len(some) - len(first)), "edge")

    def _windows(self, some: np.ndarray) -> np.ndarray:
        return np.concatenate([backups.windows(site.evidence, site.n_slots, some) for site in self.each])
