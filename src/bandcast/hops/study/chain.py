"""The whole chain: simulated IQ in clutter, GO-CFAR, the hop sequence, and the next hop."""

import numpy as np
import pandas as pd

import bandcast
from bandcast.errors import BandcastError
from bandcast.hops.finding.hopper import Hopper, find
from bandcast.hops.model import fit
from bandcast.hops.study.blocks import Row
from bandcast.hops.study.plan import TRAINING_SHARE, USUAL_BLOCK, Plan

CHANNELS, CLUTTER_DB = 32, 10
_RATE_HZ, _SPACING_HZ, _SLOT_S = 1e6, 25e3, 4e-3


def run(plan: Plan, snr_db: float | None, seed: int) -> list[Row]:
    """Shares of the true hops that were found and predicted. Without `snr_db`, detection is perfect."""
    recording, truth = bandcast.simulate.hopping(
        bandcast.simulate.chaotic("logistic", plan.hops, seed=seed),
        seed=seed,
        rate_hz=_RATE_HZ,
        channels=CHANNELS,
        spacing_hz=_SPACING_HZ,
        dwell_s=_SLOT_S,
        snr_db=snr_db or 0,
        clutter="rayleigh",
        clutter_db=CLUTTER_DB,
        clutter_s=0.25,
    )
    hoppers = find(truth if snr_db is None else bandcast.bursts(recording, method="go", threads=1))
    row = {"snr_db": snr_db, "seed": seed, "found": 0.0, "wrong": 0.0, "hits": 0.0}
    if hoppers:
        right = _same_channel(truth, hoppers[0].hops)
        row["found"], row["wrong"] = right.sum() / len(truth), (~right).sum() / len(truth)
        row["hits"] = _hits(plan, hoppers[0], truth, seed)
    later = truth["channel"][int(TRAINING_SHARE * len(truth)) :]
    return [row | {"commonest": float((later == truth["channel"][: -len(later)].mode()[0]).mean())}]


def _same_channel(truth: pd.DataFrame, hops: pd.DataFrame) -> np.ndarray:
    """Whether each hop that was found is the first on the true channel of its slot."""
    slot = np.rint((hops["start_s"].to_numpy() - truth["start_s"][0]) / _SLOT_S).astype(int)
    right = abs(truth["freq_hz"].reindex(slot).to_numpy() - hops["freq_hz"].to_numpy()) < _SPACING_HZ / 2
    return right & ~pd.Series(slot).where(right).duplicated().to_numpy()


def _hits(plan: Plan, hopper: Hopper, truth: pd.DataFrame, seed: int) -> float:
    """Each true hop of the test part is predicted from the hops found before it; no prediction is a miss."""
    test = truth[int(TRAINING_SHARE * len(truth)) :]
    start_s, channels, slots = hopper.hops["start_s"].to_numpy(), hopper.channels, hopper.slots
    known = np.searchsorted(start_s, test["start_s"] - _SLOT_S / 2)
    try:
        model = fit(
            channels[: known[0]], "ntcn-gru", USUAL_BLOCK, seed, slots=slots[: known[0]], steps=plan.steps
        )
    except BandcastError:  # too few hops were found
        return 0.0
    hits = 0
    for count, due_s, freq_hz in zip(known, test["start_s"], test["freq_hz"], strict=True):
        step = max(round((due_s - start_s[count - 1]) / (hopper.slot_s or np.inf)), 1)
        if step <= USUAL_BLOCK:
            channel = model.predict(channels[:count], slots[:count])[step - 1]
            hits += abs(hopper.channels_hz[channel] - freq_hz) < _SPACING_HZ / 2
    return hits / len(test)
