"""A recording of a frequency hopper, with the truth behind it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bandcast import units
from bandcast.errors import BandcastError, check_count
from bandcast.recording import Recording, Segment
from bandcast.simulate.air import Air
from bandcast.simulate.clutter import SHAPES, Clutter
from bandcast.simulate.waveforms import WAVEFORMS

MOST_HOPS = 10_000_000
_MOST_HOP_SAMPLES = 2**22
_FILL = 0.8  # of the band by the channels, and of a channel by its signal
_LEAD_SLOTS = 2


class Scene(NamedTuple):
    """`truth` has a row for each hop and each interfering burst, in the columns of a burst table and more."""

    recording: Recording
    truth: pd.DataFrame


def hopping(
    sequence: ArrayLike,
    *,
    seed: int = 0,
    rate_hz: str | float = 1e6,
    center_hz: str | float | None = None,
    channels: int | None = None,
    spacing_hz: str | float | None = None,
    bandwidth_hz: str | float | None = None,
    dwell_s: str | float = 5e-3,
    gap_s: str | float = 0.0,
    snr_db: float = 15.0,
    waveform: str = "fsk",
    clutter: str | None = None,
    clutter_db: float = 10.0,
    clutter_shape: float | None = None,
    clutter_share: tuple[float, float] = (0.5, 1.0),
    clutter_s: str | float | None = None,
    interferers: int = 0,
    carriers: int = 0,
    onto: Recording | None = None,
) -> Scene:
    """Simulate IQ of a hopper that visits the channels of `sequence`, one a slot.

    Whole numbers are channel labels, other values are scaled onto `channels` channels, and NaN or None
    leaves a slot silent. Channels lie `spacing_hz` apart around `center_hz`. A hop is a `waveform` ("fsk",
    "noise" or "tone") of `bandwidth_hz` and `dwell_s`, `snr_db` over the noise in that width, then `gap_s`
    of silence. `clutter` ("rayleigh", "weibull" or "k"), `interferers` and `carriers` make it harder, and
    `onto` adds the hopper to another scene's recording. docs/simulating.md has each law.

    Returns the `recording`, whose samples are made when read, and the `truth`: a burst table with `kind`,
    `slot` and `channel`.
    """
    for name, count in {"seed": seed, "interferers": interferers, "carriers": carriers}.items():
        check_count(name, count, least=0)
    label, lowest, channels = _labels(sequence, channels)
    rate = onto.rate_hz if onto else units.parse_hz(rate_hz)
    center = onto.center_hz if onto else None if center_hz is None else units.parse_hz(center_hz)
    spacing = _FILL * rate / channels if spacing_hz is None else units.parse_hz(spacing_hz)
    width = _FILL * spacing if bandwidth_hz is None else units.parse_hz(bandwidth_hz)
    dwell, gap, on = (
        units.parse_s(s) if isinstance(s, str) else float(s) for s in (dwell_s, gap_s, clutter_s or np.inf)
    )
    shape = SHAPES.get(clutter or "", 1.0) if clutter_shape is None else clutter_shape
    for holds, rule in [
        (min(rate, spacing, width) > 0, "the rate, spacing and bandwidth must be above zero"),
        ((channels - 1) * spacing + width <= rate, "the channels must fit into the sample rate"),
        (1 <= dwell * rate <= _MOST_HOP_SAMPLES, f"a hop must last from 1 to {_MOST_HOP_SAMPLES:,} samples"),
        (0 <= gap < 1e6 and on > 0, "the gap and the clutter's time must not be negative"),
        (abs(snr_db) <= 200 and abs(clutter_db) <= 200, "levels must lie within ±200 dB"),
        (waveform in WAVEFORMS, f"the waveform is one of {', '.join(WAVEFORMS)}"),
        (clutter is None or clutter in SHAPES, f"the clutter is one of {', '.join(SHAPES)}"),
        (
            0.2 <= shape <= (1e6 if clutter == "k" else 2),
            "the clutter's shape is at least 0.2, for Weibull at most 2",
        ),
        (0 <= clutter_share[0] < clutter_share[1] <= 1, "the clutter's share is a rising pair from 0 to 1"),
        (max(interferers, carriers) <= 100, "there can be at most 100 interferers and 100 carriers"),
        (onto is None or len(onto.segments) == 1, "the recording under it must have no retune or gap"),
    ]:
        if not holds:
            raise BandcastError(f"Cannot simulate this hopper: {rule}.")

    slot, slot_s = np.flatnonzero(~np.isnan(label)), dwell + gap
    n_samples = max(round((len(label) + 2 * _LEAD_SLOTS) * slot_s * rate), onto.n_samples if onto else 0)
    start_s = (slot + _LEAD_SLOTS) * slot_s
    hops = {
        "start_s": start_s,
        "stop_s": start_s + dwell,
        "freq_hz": (label[slot] - lowest - (channels - 1) / 2) * spacing,
        "bandwidth_hz": width,
        "snr_db": float(snr_db),
        "kind": "hop",
        "slot": pd.array(slot, "Int64"),
        "channel": pd.array(label[slot].astype(np.int64), "Int64"),
    }
    traffic, tones = np.random.default_rng(seed).spawn(2)
    others = [_interferer(traffic, n_samples / rate, rate, dwell, width, snr_db) for _ in range(interferers)]
    truth = pd.concat([pd.DataFrame(hops), *others]).sort_values("start_s", kind="stable", ignore_index=True)
    first, stop = (np.rint(truth[end].to_numpy() * rate).astype(np.int64) for end in ("start_s", "stop_s"))
    bursts = {
        "first": first,
        "count": np.maximum(stop - first, 1),
        "cycles": truth["freq_hz"] / rate,
        "width": truth["bandwidth_hz"] / rate,
        "power": 10 ** (truth["snr_db"] / 10) * truth["bandwidth_hz"] / rate,
        "waveform": np.where(truth["kind"] == "hop", waveform, "noise"),
    }
    steady = [(tones.uniform(-0.45, 0.45), 10 ** (snr_db / 10) * width / rate) for _ in range(carriers)]
    cluttered = (
        Clutter(clutter, shape, 10 ** (clutter_db / 10), clutter_share, on * rate) if clutter else None
    )
    air = Air(seed, pd.DataFrame(bursts), steady, cluttered, onto)
    truth["freq_hz"] += center or 0
    segments = (Segment(0, n_samples, center, 0.0),)
    return Scene(Recording(air.fetch, rate, segments, name="A simulated hopper", format="simulated"), truth)


def _labels(sequence: ArrayLike, channels: int | None) -> tuple[np.ndarray, float, int]:
    """Each slot's label, the lowest channel's, and the number of channels."""
    try:
        values = pd.Series(sequence).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        raise BandcastError("The hop sequence must be one column of numbers.") from None
    seen = values[~np.isnan(values)]
    if not 0 < seen.size <= values.size <= MOST_HOPS or np.abs(seen).max() > 1e15:
        raise BandcastError(f"The hop sequence must hold from 1 to {MOST_HOPS:,} finite numbers.")
    if channels is not None:
        check_count("channels", channels)
    low, high = seen.min(), seen.max()
    if (seen % 1).any():
        channels = channels or 16
        return np.minimum(np.floor((values - low) / (high - low or 1) * channels), channels - 1), 0, channels
    channels = channels or int(high - low) + 1
    if high - low >= channels:
        raise BandcastError(
            f"The labels run from {low:.0f} to {high:.0f}, which {channels} channels cannot hold."
        )
    return values, 0 if low >= 0 and high < channels else low, channels


def _interferer(
    rng: np.random.Generator, span_s: float, rate_hz: float, dwell_s: float, width_hz: float, snr_db: float
) -> pd.DataFrame:
    """Packets on one frequency, at random times, on for a fifth of the time."""
    length_s = dwell_s * 2 ** rng.uniform(-1, 2)
    width_hz = min(width_hz * 2 ** rng.uniform(-1, 1), 0.8 * rate_hz)
    stop_s = np.cumsum(length_s * (2 + rng.exponential(3, int(span_s / length_s / 2) + 1)))
    stop_s = stop_s[stop_s < span_s]
    return pd.DataFrame(
        {
            "start_s": stop_s - length_s,
            "stop_s": stop_s,
            "freq_hz": rng.uniform(-0.5, 0.5) * (0.9 * rate_hz - width_hz),
            "bandwidth_hz": width_hz,
            "snr_db": snr_db + rng.uniform(0, 10),
            "kind": "interferer",
        }
    )
