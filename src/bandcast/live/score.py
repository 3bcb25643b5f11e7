"""How the watch has done so far, judged only by sweeps that came after each forecast."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from bandcast.learn import scores
from bandcast.live.outlook import Outlook

BRIERS = {"bandcast": "brier", "persistence": "brier_persistence", "average": "brier_average"}


@dataclass
class _Promise:
    """That the picks stay clear for a horizon. One is open at a time, so that no sweep counts twice."""

    outlook: Outlook
    picks: np.ndarray
    p_clear: np.ndarray
    sweeps_left: int
    busy: np.ndarray
    heard: np.ndarray


class Score:
    def __init__(self) -> None:
        self._promise: _Promise | None = None
        self._next: tuple[Outlook, np.ndarray] | None = None
        self._clear = np.zeros(3)  # picks, their chances, and those that stayed clear
        self._brier = np.zeros(1 + len(BRIERS))  # cells, and the squared errors

    def forget_open(self) -> None:
        """The sweeps that come next are of another scan."""
        self._promise = self._next = None

    def expect(self, outlook: Outlook) -> None:
        if outlook.ahead is not None:
            busy = np.heaviside(outlook.band.excess_db, 0)
            self._next = outlook, np.stack([outlook.ahead["p_busy"].data[0], busy[-1], scores.mean(busy, 0)])
        if self._promise is None and outlook.pool.model:
            picks = np.sort(outlook.picks)
            none, horizon = np.zeros(len(picks), bool), outlook.pool.model.horizon
            self._promise = _Promise(outlook, picks, outlook.p_clear[picks], horizon, none, ~none)

    def settle(self, log: xr.DataArray, floor_db: np.ndarray) -> None:
        if self._next:
            (outlook, p_busy), self._next = self._next, None
            now_db = outlook.band.measure(log[:1], floor_db[:1])[0]
            known = np.isfinite(now_db + p_busy).all(0)
            self._brier += known.sum(), *scores.brier(p_busy[:, known], now_db[known] > 0).sum(1)
        if promise := self._promise:
            due = slice(promise.sweeps_left)
            over_db = promise.outlook.pool.measure(log[due], floor_db[due])[:, promise.picks]
            promise.busy |= (over_db > 0).any(0)
            promise.heard &= np.isfinite(over_db).all(0)
            promise.sweeps_left -= len(over_db)
            if not promise.sweeps_left:
                judged, self._promise = promise.heard & np.isfinite(promise.p_clear), None
                self._clear += judged.sum(), promise.p_clear[judged].sum(), (~promise.busy[judged]).sum()

    def figures(self) -> dict[str, float | None]:
        def means(sums: np.ndarray) -> list[float | None]:
            return [round(float(total / sums[0]), 5) if sums[0] else None for total in sums[1:]]

        return {
            "picks": int(self._clear[0]),
            **dict(zip(["clear_predicted", "clear_observed"], means(self._clear), strict=True)),
            "cells": int(self._brier[0]),
            **dict(zip(BRIERS.values(), means(self._brier), strict=True)),
        }
