"""Backups against the next-best channels, microphone packing against first fit, and the time that they take.

Run it as `python benchmarks/advice.py [backups] [packing] [speed]`.
"""

import sys
from time import process_time

import numpy as np

import bandcast
from bandcast import spectrum
from bandcast.advise import intermod

HORIZON = 12


def crowded(seed: int, sweeps: int = 2400):
    """Sixteen 802.15.4 channels under four wide users, each channel also with a rare user of its own."""
    rng = np.random.default_rng(seed)
    start = np.r_[rng.uniform(0.005, 0.04, 4), rng.uniform(0, 0.004, 16)]
    on = np.zeros((sweeps, 20), bool)
    for t in range(1, sweeps):
        on[t] = rng.random(20) < np.where(on[t - 1], 0.85, start)
    busy = on[:, :4].repeat(4, 1) | on[:, 4:]
    power = 1 + 100 * np.pad(busy.repeat(5, 1), [(0, 0), (10, 10)])
    power_db = 10 * np.log10(power * rng.gamma(30, 1 / 30, power.shape))
    time = np.datetime64("2025-01-01") + np.arange(sweeps) * np.timedelta64(1, "s")
    return spectrum.build(power_db, time=time, freq_hz=2393e6 + 1e6 * np.arange(100)), busy


def backups() -> None:
    """Three channels from the first half, tried from each later sweep in which all were free."""
    print("| three channels | stated: one stays clear | observed |\n|---|---|---|")
    for name, counts in [("the three best", (3, 0)), ("the best and two backups", (1, 2))]:
        stated, observed = [], []
        for seed in range(100, 120):
            log, busy = crowded(seed)
            picks = bandcast.recommend(
                log[:1200], count=counts[0], backups=counts[1], plan="802.15.4", model="markov"
            )
            later = busy[1200:, picks["name"].astype(int) - 11]
            ahead = np.lib.stride_tricks.sliding_window_view(later[1:], HORIZON, axis=0)
            free_now = ~later[: len(ahead)].any(1)
            stated.append(picks["p_any"].iloc[-1])
            observed.append((~ahead[free_now].any(2)).any(1).mean())
        print(f"| {name} | {np.mean(stated):.1%} | {np.mean(observed):.1%} |")


def packing() -> None:
    print("| clear span | first fit | bandcast | CPU seconds |\n|---|---|---|---|")
    margins = intermod.Margins(400e3, 100e3, 50e3)
    for span_mhz in (6, 8, 24, 72):
        freq_hz, taken = 470.1e6 + 25e3 * np.arange((span_mhz - 0.2) * 40 + 0.5), []
        while (free := margins.admit(freq_hz, np.array(taken))).size:
            taken.append(freq_hz[free[0]])
        start_s = process_time()
        found = intermod.choose(freq_hz, np.zeros(len(freq_hz)), np.zeros(0), 100, margins, seed=0)
        print(f"| {span_mhz} MHz | {len(taken)} | {len(found)} | {process_time() - start_s:.1f} |")


def speed() -> None:
    calls = {
        "occupancy of a plan": lambda log: bandcast.occupancy(log, plan="eu868"),
        "recommend on a plan, two backups": lambda log: bandcast.recommend(
            log, count=1, backups=2, plan="eu868"
        ),
        "block list": lambda log: bandcast.blocklist(log, "eu868"),
        "three microphones": lambda log: bandcast.microphones(log, 3),
        "flags": bandcast.flags,
        "compare its halves": lambda log: bandcast.compare(log[: len(log) // 2], log[len(log) // 2 :]),
    }
    logs = [
        bandcast.simulate.band(7, sweeps=sweeps, revisit_s=1, band_hz="866M:870M", bins=400)["power_db"]
        for sweeps in (200, 4320, 43200)
    ]
    print("| CPU seconds, 400 bins | 4,320 sweeps | 43,200 sweeps |\n|---|---|---|")
    for name, call in calls.items():
        taken_s = []
        for log in logs:  # the first only loads the libraries
            start_s = process_time()
            call(log)
            taken_s.append(process_time() - start_s)
        print(f"| {name} | {taken_s[1]:.2f} | {taken_s[2]:.2f} |")


if __name__ == "__main__":
    for part in (backups, packing, speed):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
            print()
