"""Hop sequences with scikit-learn."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats
from sklearn.cluster import DBSCAN
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from suite.peers import tables

LAGS, HORIZON = 8, 10


def _examples(sequence):
    windows = sliding_window_view(sequence, LAGS + 1)
    return windows[:, :-1], windows[:, -1]


def _guesses(sequence, share):
    """Each candidate, and which hops it gets right after learning from that share of them."""
    past, following = _examples(sequence)
    cut = int(share * len(past))
    candidates = (
        DummyClassifier(),
        KNeighborsClassifier(),
        DecisionTreeClassifier(random_state=0),
        RandomForestClassifier(random_state=0, n_jobs=-1),
        MLPClassifier(random_state=0),
    )
    return {
        model: model.fit(past[:cut], following[:cut]).predict(past[cut:]) == following[cut:]
        for model in candidates
    }


def fit(sequence):
    """The best of five scikit-learn classifiers on 8 lags."""
    right = _guesses(sequence, 0.8)
    return max(right, key=lambda model: right[model].mean()).fit(*_examples(sequence))


def fit_cycle(cycle):
    """The best of five scikit-learn classifiers on 8 lags."""
    return fit(cycle)


def forest(sequence):
    return RandomForestClassifier(random_state=0).fit(*_examples(sequence[:2000]))


def _roll(model, sequence):
    past, chances = list(sequence[-LAGS:]), []
    for _ in range(HORIZON):
        chances.append(model.predict_proba([past[-LAGS:]])[0])
        past.append(model.classes_[chances[-1].argmax()])
    return past[LAGS:], np.array(chances)


def predict(forest, sequence):
    """A scikit-learn random forest, step by step."""
    return _roll(forest, sequence)


def backtest(sequence):
    """Five scikit-learn classifiers on 8 lags."""
    return {type(model).__name__: right.mean() for model, right in _guesses(sequence, 0.8).items()}


def audit(sequence):
    """Five scikit-learn classifiers, and SciPy's binomial and χ² tests."""
    best = max(_guesses(sequence, 0.6).values(), key=np.mean)
    counts = np.unique_counts(sequence).counts
    test = stats.binomtest(int(best.sum()), len(best), counts.max() / counts.sum(), "greater")
    return test.pvalue, test.proportion_ci(), stats.chisquare(counts).pvalue


def find(burst_table):
    """scikit-learn's DBSCAN for channels, the median gap for slots; one hopper only."""
    reach_hz = burst_table["bandwidth_hz"].median() / 4
    cluster = DBSCAN(reach_hz, min_samples=1).fit_predict(burst_table[["freq_hz"]])
    centre_hz = burst_table["freq_hz"].groupby(cluster).transform("mean")
    gaps_s = burst_table["start_s"].diff()
    slot = (gaps_s / gaps_s.median()).round().fillna(0).cumsum().astype(int)
    return pd.DataFrame({"slot": slot, "channel": centre_hz.rank(method="dense").astype(int) - 1})


def found(burst_table):
    return find(burst_table)


def labelled(found, burst_table):
    """pandas `join`."""
    return burst_table.join(found.assign(hopper=1))


def table(found, burst_table):
    """pandas `join` and `reindex`."""
    hops = burst_table.join(found).set_index("slot")
    return hops.reindex(range(hops.index.max() + 1)).assign(hopper=1).reset_index()


def predict_script(hops_csv):
    """The best of five scikit-learn classifiers."""
    sequence = tables.hop_log(hops_csv)["channel"].to_numpy()
    print(_roll(fit(sequence), sequence)[0])


def backtest_script(hops_csv):
    """Five scikit-learn classifiers."""
    print(backtest(tables.hop_log(hops_csv)["channel"].to_numpy()))


def audit_script(hops_csv):
    """Five scikit-learn classifiers, and SciPy's tests."""
    print(audit(tables.hop_log(hops_csv)["channel"].to_numpy()))
