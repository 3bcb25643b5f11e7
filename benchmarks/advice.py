"""Backups against the next-best channels, and microphone packing against first fit.

Run it as `python benchmarks/advice.py [backups] [packing]`.
"""

import sys
from time import process_time

import numpy as np
from suite.table import cells, heading

import bandcast
from bandcast import spectrum
from bandcast.advise.mics import intermod

HORIZON = 12


def step(on: np.ndarray, start: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.random(on.shape) < np.where(on, 0.85, start)


def heard(on: np.ndarray) -> np.ndarray:
    return on[..., :4].repeat(4, -1) | on[..., 4:]


def crowded(seed: int, sweeps: int = 1200):
    """Sixteen 802.15.4 channels under four wide users, each channel also with a rare user of its own.

    Also which channels are hit within the horizon, in many futures that follow the last sweep.
    """
    rng = np.random.default_rng(seed)
    start = np.r_[rng.uniform(0.005, 0.04, 4), rng.uniform(0, 0.004, 16)]
    on = np.zeros((sweeps, 20), bool)
    for t in range(1, sweeps):
        on[t] = step(on[t - 1], start, rng)
    power = 1 + 100 * np.pad(heard(on).repeat(5, 1), [(0, 0), (10, 10)])
    power_db = 10 * np.log10(power * rng.gamma(30, 1 / 30, power.shape))
    time = np.datetime64("2025-01-01") + np.arange(sweeps) * np.timedelta64(1, "s")
    now, hit = np.tile(on[-1], (20_000, 1)), np.zeros((20_000, 16), bool)
    for _ in range(HORIZON):
        hit |= heard(now := step(now, start, rng))
    return spectrum.build(power_db, time=time, freq_hz=2393e6 + 1e6 * np.arange(100)), hit


def backups() -> None:
    print(heading("three channels", "first: stated", "true", "any: stated", "true"))
    scenes = [crowded(seed) for seed in range(100, 120)]
    for name, count, spare in [("the three best", 3, 0), ("the best and two backups", 1, 2)]:
        chances = []
        for log, hit in scenes:
            picks = bandcast.recommend(log, count=count, backups=spare, plan="802.15.4", model="markov")
            clear = ~hit[:, picks["name"].astype(int) - 11]
            chances.append([picks.p_clear[0], clear[:, 0].mean(), picks.p_any[2], clear.any(1).mean()])
        print(cells(name, *(f"{share:.1%}" for share in np.mean(chances, axis=0))))


def packing() -> None:
    print(heading("clear span", "first fit", "bandcast", "CPU seconds"))
    margins = intermod.Margins(400e3, 100e3, 50e3)
    for span_mhz in (6, 8, 24, 72):
        freq_hz, taken = 470.1e6 + 25e3 * np.arange((span_mhz - 0.2) * 40 + 0.5), []
        while (free := margins.admit(freq_hz, np.array(taken))).size:
            taken.append(freq_hz[free[0]])
        start_s = process_time()
        found = intermod.choose(freq_hz, np.zeros(len(freq_hz)), np.zeros(0), 100, margins, seed=0)
        print(cells(f"{span_mhz} MHz", len(taken), len(found), f"{process_time() - start_s:.1f}"))


if __name__ == "__main__":
    for part in (backups, packing):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
            print()
