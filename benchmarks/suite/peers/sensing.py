"""Microphones, sensing and replay with NumPy and pandas."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd

from suite.peers import tables


def channel_db(frame):
    """The mean power in channels of 200 kHz."""
    centre_hz = (frame.columns // 200e3 + 0.5) * 200e3
    return 10 * np.log10((10 ** (frame.T / 10)).groupby(centre_hz).mean().T)


def _is_busy(level_db):
    return (level_db > np.percentile(level_db, 20) + 3).to_numpy()


def _compatible(set_hz):
    two = [(2 * a - b, 100e3) for a, b in permutations(set_hz, 2)]
    three = [(a + b - c, 50e3) for a, b in combinations(set_hz, 2) for c in set_hz if c not in (a, b)]
    spaced = all(abs(a - b) >= 400e3 for a, b in combinations(set_hz, 2))
    return spaced and all(abs(hz - used) >= margin for hz, margin in two + three for used in set_hz)


def microphones(trace_csv):
    """First fit, quietest first, with third-order products."""
    trace = pd.read_csv(trace_csv, names=["freq_hz", "level_db"])
    grid_hz = np.arange(trace["freq_hz"].min() + 100e3, trace["freq_hz"].max() - 100e3, 25e3)
    level_db = pd.Series(np.interp(grid_hz, trace["freq_hz"], trace["level_db"]), grid_hz)
    chosen = []
    for freq_hz in level_db.rolling(9, center=True).max().sort_values().index:
        if _compatible([*chosen, freq_hz]):
            chosen.append(freq_hz)
        if len(chosen) == 8:
            break
    return chosen


def sense(frame):
    """A two-state Markov chain for each channel, ranked by doubt; no value of sensing."""
    level_db = channel_db(frame[-8000:])
    busy = _is_busy(level_db)
    like_now = busy[:-1] == busy[-1]
    p_free = ((like_now & ~busy[1:]).sum(0) + 1) / (like_now.sum(0) + 2)
    return pd.Series(p_free * (1 - p_free), level_db.columns).nlargest(busy.shape[1] // 4)


def replay(frame):
    """A loop over the slots: a first-order Markov policy and four rules; no intervals."""
    level_db = channel_db(frame)
    busy, levels_db = _is_busy(level_db), level_db.to_numpy()
    count, rng, collisions = busy.shape[1], np.random.default_rng(0), {}
    for policy in ("markov", "stay", "last", "average", "random"):
        last_db, total_db, heard = np.zeros(count), np.zeros(count), np.full(count, 1e-9)
        moves, state, used, hits = np.ones((count, 2, 2)), np.zeros(count, int), 0, []
        for slot in range(len(busy)):
            if policy == "markov":
                seen = moves[np.arange(count), state]
                used = (seen[:, 1] / seen.sum(1)).argmin()
            elif policy == "random":
                used = rng.integers(count)
            elif policy != "stay" or state[used]:
                used = (total_db / heard if policy == "average" else last_db).argmin()
            hits.append(busy[slot, used])
            sensed = np.append((slot * (count // 4) + np.arange(count // 4 - 1)) % count, used)
            now = busy[slot, sensed].astype(int)
            moves[sensed, state[sensed], now] += 1
            state[sensed], last_db[sensed] = now, levels_db[slot, sensed]
            total_db[sensed] += last_db[sensed]
            heard[sensed] += 1
        collisions[policy] = np.mean(hits[int(0.7 * len(hits)) :])
    return collisions


def microphones_script(trace_csv):
    """pandas and first fit."""
    print(microphones(trace_csv))


def sense_script(scan_csv):
    """pandas and a Markov chain for each channel."""
    print(sense(tables.rtl_power(scan_csv)))


def replay_script(scan_csv):
    """pandas and a loop over the slots."""
    print(replay(tables.rtl_power(scan_csv)))
