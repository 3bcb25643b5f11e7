"""Hop sequences on 32 channels. The usual ones have 2,000 hops."""

import json

import numpy as np

from suite.inputs import file

HOPS, CHANNELS = 200, 32


@file("sequence.npy")
def sequence_npy(path, scale, rng):
    """The logistic map, which no simple rule explains, so that a search cannot stop early."""
    state = rng.uniform(0.1, 0.9)
    orbit = [state := 3.95 * state * (1 - state) for _ in range(HOPS * scale)]
    np.save(path, (np.array(orbit) * CHANNELS).astype(int))


def sequence(sequence_npy):
    return np.load(sequence_npy)


def cycle(scale, rng):
    """A table of 61 hops, over and over."""
    return np.resize(rng.integers(CHANNELS, size=61), HOPS * scale)


@file("hops.csv")
def hops_csv(path, sequence):
    np.savetxt(path, np.c_[np.arange(len(sequence)), sequence], "%d,%d", header="slot,channel", comments="")


@file("hops.model")
def predictor_file(path, sequence):
    import bandcast

    bandcast.hops.fit(sequence[:2000]).save(path)


def predictor(predictor_file):
    import bandcast

    return bandcast.load(predictor_file)


@file("experiment.json")
def experiment_json(path):
    import bandcast

    found = bandcast.hops.experiment(quick=True)
    tables = {"runs": found.runs.to_dict("list"), "chain": found.chain.to_dict("list")}
    path.write_text(json.dumps(tables | {"plan": vars(found.plan), "machine": found.machine}))


def experiment(experiment_json):
    import pandas as pd

    from bandcast.hops.study.plan import Plan
    from bandcast.hops.study.running import Experiment

    kept = json.loads(experiment_json.read_text())
    return Experiment(
        Plan(**kept["plan"]), pd.DataFrame(kept["runs"]), pd.DataFrame(kept["chain"]), kept["machine"]
    )
