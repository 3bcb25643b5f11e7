"""The findings in plain words."""

from typing import Any

import numpy as np
import pandas as pd

from bandcast import spectrum
from bandcast.advise.wording import percent
from bandcast.report.analysis import Findings
from bandcast.report.axes import Axes, main_range
from bandcast.units import format_hz, format_s

_LIKELY = 0.5
_STEADY = 0.98
_NAMED = 3
_LEAST_CASES = 20
_ALIKE = 0.15
_USEFUL_SKILL = 0.005
_NAIVE = {"persistence": "nothing changes", "climatology": "the long-run average"}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def chance(probability: float) -> str:
    """A forecast probability, which is never certain."""
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else f"{probability:.0%}"


def frequency(freq_hz: float, width_hz: float, least_digits: int = 3) -> str:
    """A centre, with digits down to about a tenth of its width."""
    if width_hz <= 0 or abs(freq_hz) <= width_hz:
        return format_hz(freq_hz)
    digits = int(np.log10(abs(freq_hz))) - int(np.floor(np.log10(width_hz))) + 2
    return format_hz(freq_hz, max(digits, least_digits))


def channel_name(pick: Any) -> str:
    """A recommended centre, exact enough to tune to."""
    name = getattr(pick, "name", None)
    if not isinstance(name, str):
        return frequency(pick.freq_hz, pick.bandwidth_hz, 7)
    return f"{'Channel ' * name.isdecimal()}{name} ({format_hz(pick.freq_hz, 8)})"


def answer(found: Findings, axes: Axes) -> dict[str, str]:
    headline, advice = _advice(found, axes)
    return {
        "headline": headline,
        "advice": advice,
        "past": _past(found, axes),
        "next": _next(found),
        "trust": _trust(found),
    }


def coverage(found: Findings, axes: Axes) -> str:
    """What was watched, and when."""
    sweeps, bins = found.log.shape
    freq_hz = found.log["freq"].to_numpy()
    where = f"one bin at {format_hz(freq_hz[0])}"
    if bins > 1:
        width = format_hz(np.median(spectrum.bin_width_hz(freq_hz)), 3)
        low, high = (format_hz(hz, 5) for hz in (axes.bins.low[0], axes.bins.high[-1]))
        where = f"{bins:,} bins of {width}, {low} to {high}"
    when = f" {'from' if sweeps > 1 else 'at'} {axes.when(main_range(axes.sweeps)[0])}" if axes.dated else ""
    if axes.dated and (zone := found.log.attrs.get("timezone", "local")) != "local":
        when += f" {zone}"
    return f"{counted(sweeps, 'sweep')}{when}; {where}."


def revisit(found: Findings) -> str:
    if found.log.sizes["time"] == 1:
        return "One sweep is a snapshot: it cannot show how often a channel is used."
    unseen = "A channel in which nothing was seen has an upper bound, not a promise."
    if found.log.attrs.get("nominal_time"):
        return f"The log has no times, so all times here are nominal. {unseen}"
    every = format_s(spectrum.revisit_s(found.log))
    return f"The revisit time is {every}, so anything shorter can pass unseen. {unseen}"


def detection(found: Findings) -> str:
    if spectrum.unit(found.log) == spectrum.BUSY:
        return "This table holds no levels: 1 is busy and 0 is clear."
    if found.pfa is None:
        return "Busy means above the threshold that you set."
    return (
        f"Busy means above the threshold, which noise alone passes about once in {1 / found.pfa:,.0f} sweeps."
    )


def _advice(found: Findings, axes: Axes) -> tuple[str, str]:
    best = found.picks.iloc[0]
    name = channel_name(next(found.picks.itertuples()))
    channel = f"This {format_hz(best['bandwidth_hz'], 3)} channel" if best["bandwidth_hz"] else "This channel"
    if np.isnan(best["p_clear"]):
        sweeps = "the one sweep" if best["sweeps"] == 1 else counted(best["sweeps"], "sweep")
        seen = f"was busy {percent(best['occupancy'])} of the time" if best["occupancy"] else "showed nothing"
        headline = f"{name} looks quietest" if best["occupancy"] < _LIKELY else "No channel looks quiet"
        subject = channel if best["occupancy"] < _LIKELY else f"The best, {name},"
        return headline, f"{subject} {seen} in {sweeps}, which is too little to say what it will do next."
    horizon = _horizon(found)
    odds = f"chance of staying clear throughout is {chance(best['p_clear'])}."
    if axes.dated:
        odds += f" The forecast starts from the last sweep, {axes.when(spectrum.elapsed_s(found.log)[-1])}."
    if best["p_clear"] < _LIKELY:
        return f"No channel is likely to stay clear for the next {horizon}", f"The best is {name}. Its {odds}"
    return f"{name} is the best bet for the next {horizon}", f"{channel}'s {odds}"


def _horizon(found: Findings) -> str:
    seconds = found.picks.attrs["horizon_s"]
    if found.log.attrs.get("nominal_time"):
        return counted(round(seconds / spectrum.revisit_s(found.log)), "sweep")
    return format_s(seconds)


def _past(found: Findings, axes: Axes) -> str:
    one_sweep = found.log.sizes["time"] == 1
    over = "in the one sweep" if one_sweep else f"in {format_s(axes.span_s)}"
    if found.log.attrs.get("nominal_time"):
        over = f"in {counted(len(found.log), 'sweep')}"
    signals = found.signals
    if signals.empty:
        return f"No signal stood out from the noise {over}."
    top = signals.loc[signals["peak_db"].idxmax()]
    strongest = frequency(top["freq_hz"], top["bandwidth_hz"])
    steady = 0 if one_sweep else int((signals["duty"] >= _STEADY).sum())
    share = percent(found.band["occupancy"])
    if found.log.sizes["freq"] == 1:
        return f"The channel was busy {share} of the time {over}."
    if len(signals) == 1:
        return f"One signal showed {over}, at {strongest}, and {share} of the band was busy."
    always = f", {steady:,} of them nearly always on" if steady else ""
    return (
        f"{len(signals):,} signals showed {over}{always}. The strongest was at {strongest}. "
        f"In all, {share} of the band was busy."
    )


def _next(found: Findings) -> str:
    if found.ahead is None:
        return f"No forecast yet. {found.too_short}"
    p_busy = found.ahead["p_busy"].mean("time")
    horizon = _horizon(found)
    share = percent(float(p_busy.mean()))
    if p_busy.size == 1:
        return f"Expect the channel to be busy {share} of the next {horizon}."
    likely = found.signals[_likely_on(found.signals, p_busy.to_numpy(), p_busy["freq"].to_numpy())]
    top = likely.nlargest(_NAMED, "peak_db").sort_values("freq_hz")
    names = [frequency(*signal) for signal in zip(top["freq_hz"], top["bandwidth_hz"], strict=True)]
    listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
    expect = f"Expect {share} of the band to be busy over the next {horizon}."
    if len(likely) > _NAMED:
        return f"{expect} Probably on: {len(likely):,} signals, the strongest at {listed}."
    return f"{expect} Probably on: {listed}." if names else f"{expect} No one signal is likely to stay on."


def _likely_on(signals: pd.DataFrame, p_busy: np.ndarray, freq_hz: np.ndarray) -> np.ndarray:
    """Whether most of each signal's bins are forecast to be busy more often than not."""
    half_hz = signals["bandwidth_hz"] / 2
    first, stop = (np.searchsorted(freq_hz, signals["freq_hz"] + side * half_hz) for side in (-1, 1))
    busy_before = np.r_[0, np.cumsum(p_busy > _LIKELY)]
    return 2 * (busy_before[stop] - busy_before[first]) > stop - first


def _trust(found: Findings) -> str:
    if found.scores is None:
        return "Nothing here has been tested on later sweeps. Record for longer before you rely on it."
    score = found.scores.set_index("model").loc[found.scored_as]
    naive = _NAIVE[found.scores.attrs["best_naive"]]
    if score["failure"]:
        return f"The forecast is untested, because its backtest failed: {score['failure']}"
    if score["skill_low"] > 0 and score["skill"] >= _USEFUL_SKILL:
        skill = f"On unseen sweeps, the forecast beat the best naive one ({naive}) by {score['skill']:.0%}."
    elif score["skill_high"] < 0 and score["skill"] <= -_USEFUL_SKILL:
        skill = f"The forecast did {-score['skill']:.0%} worse than the best naive one ({naive})."
    else:
        skill = f"The forecast did not measurably beat the best naive one ({naive})."
    return f"{skill} {_kept_promises(found)}".strip()


def _kept_promises(found: Findings) -> str:
    """How earlier chances like the best channel's turned out."""
    tested = found.calibration[found.calibration["count"] >= _LEAST_CASES]
    distance = (tested["predicted"] - found.picks["p_clear"].iloc[0]).abs()
    if not (distance <= _ALIKE).any():
        return ""
    like = tested.loc[distance.idxmin()]
    return (
        f"Channels rated {chance(like['predicted'])} did stay clear {percent(like['observed'])} of the time."
    )
