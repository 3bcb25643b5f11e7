"""When transmitters are on. Times are seconds from midnight of the first day."""

import numpy as np

DAY_S = 86400.0
_BATCH = 1024


def on_off(
    rng: np.random.Generator,
    time_s: np.ndarray,
    *,
    on_s: float,
    duty: float,
    tail: float = 2.5,
    daily: float = 0.0,
    peak_hour: float = 14.0,
) -> np.ndarray:
    """The number of the transmission under way at each time, from 1 up, or 0 for none.

    On and off times follow the Lomax law P(T > t) = (1 + t / scale)^-tail, with mean `on_s` when on.
    A transmission due at hour h takes place with probability 1 - daily · sin²(π (h - peak_hour) / 24),
    so `duty` is the share of time on at the peak hour.
    """
    starts_on = rng.random() < duty
    scale_s = (tail - 1) * on_s * np.array([1, (1 - duty) / duty])
    scale_s = scale_s if starts_on else scale_s[::-1]
    # What is left of a period met at a random moment is Lomax too, one heavier: no warm-up is needed.
    ends_s = [time_s[:1] + scale_s[0] * rng.pareto(tail - 1)]
    while ends_s[-1][-1] <= time_s[-1]:
        ends_s.append(ends_s[-1][-1] + np.cumsum(rng.pareto(tail, (_BATCH, 2)) * scale_s[::-1]))
    start_s = np.concatenate([time_s[:1], *ends_s])
    lull = np.sin(np.pi * (start_s / DAY_S - peak_hour / 24)) ** 2
    sent = (np.arange(len(start_s)) % 2 != starts_on) & (rng.random(len(start_s)) >= daily * lull)
    period = np.searchsorted(start_s, time_s, "right") - 1
    return np.where(sent[period], period // 2 + 1, 0)


def cycle(
    rng: np.random.Generator, time_s: np.ndarray, *, on_s: float, duty: float, jitter: float
) -> np.ndarray:
    """Whether a transmitter with a timetable is on. Each on or off time strays by the share `jitter`."""
    usual_s = on_s * np.array([1, (1 - duty) / duty])
    ends_s = [time_s[:1] - rng.uniform(0, usual_s.sum())]
    while ends_s[-1][-1] <= time_s[-1]:
        ends_s.append(ends_s[-1][-1] + np.cumsum(usual_s * rng.lognormal(0, jitter, (_BATCH, 2))))
    return np.searchsorted(np.concatenate(ends_s), time_s, "right") % 2 == 1
