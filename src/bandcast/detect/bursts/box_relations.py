"""Whether a box is a burst of its own, or leakage or a part of an earlier one."""

import numpy as np

from bandcast.detect.bursts.box_fit import NO, Box, inner, mean_of, profile_of


@inner
def _take_turns(x: np.ndarray, one: Box, other: Box, spare: np.ndarray) -> bool:
    """Whether one band is weak whenever the other is strong, as the two tones of FSK are."""
    t0, t1 = max(one[0], other[0]) + 2, min(one[1], other[1]) - 2
    if t1 - t0 < 8:
        return False
    first, second, together = spare[: len(spare) // 2], spare[len(spare) // 2 :], 0.0
    mean_one = mean_of(x, (t0, t1, one[2] - 2, one[3] + 2), -1.0, first)
    mean_other = mean_of(x, (t0, t1, other[2] - 2, other[3] + 2), -1.0, second)
    spread_one, spread_other = 0.0, 0.0
    for t in range(t0, t1):
        a, b = first[t] - mean_one, second[t] - mean_other
        together, spread_one, spread_other = together + a * b, spread_one + a * a, spread_other + b * b
    return together < -np.tanh(0.1 + 3.5 / np.sqrt(t1 - t0)) * np.sqrt(spread_one * spread_other)


APART, SKIRT, LEAKED, PART = range(4)


@inner
def relation_of(
    x: np.ndarray,
    spurs: np.ndarray,
    weak: Box,
    excess: float,
    strong: Box,
    level: float,
    noise: float,
    spare: np.ndarray,
) -> int:
    """What a new box is to an earlier one of the given `level` that was on at the same time."""
    t0, t1, f0, f1 = weak
    s0, s1, g0, g1 = strong
    frames, shared = t1 - t0, min(t1, s1 + 2) - max(t0, s0 - 2)
    gap = max(f0 - g1, g0 - f1)
    if excess < 1e-3 * level and f1 - f0 > 4 * (g1 - g0) + 8 and 4 * shared > min(frames, 3 * (s1 - s0)):
        return LEAKED  # the sender's own noise
    together = gap <= 2 and shared >= frames - 1 and frames >= max(0.6 * (s1 - s0), 4)
    if together and excess < 0.4 * level and excess * (f1 - f0) > 0.6 * level * (g1 - g0):
        return PART  # the rest of a spectrum in which one line stands out
    # Switching on or off spreads a click that falls with the square of the distance.
    click = level * (g1 - g0) / ((max(gap, 0) + 1) * (max(gap, 0) + g1 - g0))
    if excess * frames < 1.5 * click and shared >= frames - 1 and excess < 0.4 * level:
        return LEAKED
    if gap < 0 and f0 >= g0 - 2 and f1 <= g1 + 2 and t0 >= s0 - 1 and t1 <= s1 + 1:
        return LEAKED
    if excess > 0.1 * level and _take_turns(x, weak, strong, spare):
        return PART
    falling = level / (1 + 2 * max(gap, 0) / (g1 - g0)) ** 2
    side_lobe = max(0.003 * level, 0.22 * falling)
    lasting = mean_of(x, (max(s0, t0 - 256), min(s1, t1 + 256), f0, f1), -1.0, spare) - noise
    rest = min(s1, t1 + 256) - max(s0, t0 - 256) - frames
    # A sender's splash as it switches, and the lines of its preamble or its data, fill part of its time.
    line = 8 * (f1 - f0) < g1 - g0 and (gap < 4 * (g1 - g0) or excess < 1e-3 * level)
    in_step = min(abs(t0 - s0), abs(t1 - s1)) <= 2 and shared >= frames
    own = in_step and (line or frames <= 2) and excess < side_lobe
    gone = rest > 4 + frames / 10 and lasting * (rest + frames) - excess * frames < 0.15 * excess * rest
    if gone and not own:
        return APART  # its band is empty for the rest of the earlier one's time
    during = mean_of(x, (max(t0, s0), min(t1, s1), f0, f1), -1.0, spare) - noise
    if shared < 0.9 * frames - 1 and not (excess < 3 * noise and during * shared > 0.8 * excess * frames):
        return SKIRT if excess < 0.3 * falling else APART
    if excess < side_lobe:
        return LEAKED  # a side lobe, image or harmonic
    low, high, empty = min(f1, g1), max(f0, g0), 0
    lines = gap > 8 * max(f1 - f0, g1 - g0)  # of one spectrum, which may stand far above the rest of it
    least = max(0.003 * lasting, noise) if lines else max(0.05 * lasting, 0.3 * noise)
    if gap > 0:
        profile_of(x, (max(s0, t0 - 256), min(s1, t1 + 256), low, high), NO, -1.0, spare)
        for f in range(low, high):
            empty += spare[f] * spurs[f] - noise < least
    if excess < 0.1 * level:
        return APART if empty > 0.3 * max(gap, 0) else LEAKED  # side lobes have nulls between them
    return APART if empty > max(gap, 0) * (0.1 + 1 / (s1 - s0)) else PART
