"""`auto` on simulated hop sequences: python benchmarks/hops.py [CASE...]

Each case fits 5,000 hops and predicts the next 1,000, one at a time. "Damaged" misses 10% of the hops and
makes 2% wrong; its hits are on the true channels. "Known map" is a filter that is given the map. Markov,
which is what one would otherwise write, counts what followed each three channels.
The case "values" fits 4,000 exact values of several maps, and predicts blocks of 10 from the 10 before.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from time import perf_counter

import numpy as np
from suite.table import cells, heading

import bandcast
from bandcast.hops.study import blocks

LEARNT, COUNT, CHANNELS = 5000, 6000, 64
MAPS: dict[str, Callable] = {
    "logistic 3.97": lambda x: 3.97 * x * (1 - x),
    "sine": lambda x: 0.97 * np.sin(np.pi * x),
    "skew tent": lambda x: 0.999 * np.minimum(x / 0.37, (1 - x) / 0.63),
}


def orbit(step: Callable, x: float) -> np.ndarray:
    return np.array([x := step(x) for _ in range(COUNT)])


def register() -> np.ndarray:
    bits = [1] + [0] * 15
    while len(bits) < COUNT + 5:
        bits.append(bits[-16] ^ bits[-14] ^ bits[-13] ^ bits[-11])
    return np.convolve(bits, 2 ** np.arange(6), "valid")


def cases() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    return {
        "period 1000": np.resize(rng.integers(CHANNELS, size=1000), COUNT),
        "m-sequence": register(),
        "congruential": (orbit(lambda x: (1103515245 * x + 12345) % 2**31, 1) >> 16) % CHANNELS,
        "congruential, rare constants": orbit(lambda x: 69621 * x % (2**31 - 1), 1) * CHANNELS >> 31,
        **{name: (orbit(step, 0.3) * CHANNELS).astype(int) for name, step in MAPS.items()},
        "random": rng.integers(CHANNELS, size=COUNT),
        "shuffled rounds": np.concatenate([rng.permutation(CHANNELS) for _ in range(100)])[:COUNT],
    }


def auto(truth: np.ndarray, damaged: bool) -> tuple[str, float, float, float]:
    """The family, its hits, the seconds to fit and the median seconds to predict."""
    rng = np.random.default_rng(1)
    slots = np.flatnonzero(rng.random(COUNT - 1) >= 0.1 * damaged)
    heard = np.where(rng.random(COUNT) < 0.02 * damaged, rng.permutation(truth), truth)[slots]
    cut, start_s = np.searchsorted(slots, LEARNT), perf_counter()
    model = bandcast.hops.fit(heard[:cut], horizon=1, slots=slots[:cut])
    stamps_s, hits = [perf_counter()], []
    for stop in range(cut, len(slots)):
        hits.append(model.predict(heard[:stop], slots[:stop])[0] == truth[slots[stop - 1] + 1])
        stamps_s.append(perf_counter())
    return model.name, float(np.mean(hits)), stamps_s[0] - start_s, float(np.median(np.diff(stamps_s)))


def markov(labels: np.ndarray) -> float:
    after: dict[tuple, Counter] = defaultdict(Counter)
    for row in range(3, LEARNT):
        for order in range(4):
            after[tuple(labels[row - order : row])][labels[row]] += 1
    rows = range(LEARNT, COUNT)
    longest = (
        next(filter(None, (after[tuple(labels[row - k : row])] for k in (3, 2, 1, 0)))) for row in rows
    )
    return float(np.mean([each.most_common(1)[0][0] for each in longest] == labels[LEARNT:]))


def known_map(step: Callable, labels: np.ndarray) -> float:
    hits = []
    for row in range(LEARNT, COUNT):
        states = (labels[row - 8] + np.linspace(0, 1, 20_000)) / CHANNELS
        for label in labels[row - 7 : row]:
            states = step(states)
            states = states[(states * CHANNELS).astype(int) == label]
        hits.append(np.bincount((step(states) * CHANNELS).astype(int), minlength=1).argmax() == labels[row])
    return float(np.mean(hits))


def in_blocks(source: str, block: int = 10) -> str:
    values = bandcast.simulate.chaotic(source, 5000)
    model = bandcast.hops.fit(values[:4000], horizon=block)
    seen, truth = blocks.cut(values[4000:], block)
    rmse = np.sqrt(np.mean((np.array([model.predict(past) for past in seen]) - truth) ** 2)) / values.std()
    return cells(source, f"`{model.name}`", f"{rmse:.0e}")


if __name__ == "__main__":
    print(heading("sequence", "`auto` chose", "hits", "damaged", "Markov", "known map", "fit", "predict"))
    for name, labels in cases().items():
        if name in (sys.argv[1:] or [name]):
            family, hits, fit_s, predict_s = auto(labels, False)
            known = f"{known_map(MAPS[name], labels):.3f}" if name in MAPS else ""
            shares = [f"{share:.3f}" for share in (hits, auto(labels, True)[1], markov(labels))]
            times = f"{fit_s:.1f} s", f"{1e3 * predict_s:.2f} ms"
            print(cells(name, f"`{family}`", *shares, known, *times), flush=True)
    if "values" in (sys.argv[1:] or ["values"]):
        print("\n" + heading("map", "`auto` chose", "RMSE, z-scored"))
        print(*map(in_blocks, bandcast.simulate.chaos.MAPS), sep="\n")
