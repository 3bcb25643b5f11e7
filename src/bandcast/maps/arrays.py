"""Numbering, grouping and averaging the rows of plain arrays."""

import numpy as np
import pandas as pd


def distinct(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each distinct row, in order of appearance, and the first row that has each."""
    new = np.ones(len(columns[0]), bool)
    new[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    if 4 * np.count_nonzero(new) < len(new):  # a sweep's rows repeat its site and position: number only runs
        starts = np.flatnonzero(new)
        code, first = distinct(*(column[starts] for column in columns))
        return code.repeat(np.diff(starts, append=len(new))), starts[first]
    code = pd.factorize(columns[0])[0]
    for column in columns[1:]:
        own, values = pd.factorize(column)
        if len(values) > 1:
            code = pd.factorize(code * len(values) + own)[0]
    first = np.zeros(code.max(initial=-1) + 1, int)
    first[code[::-1]] = np.arange(len(code))[::-1]
    return code, first


def groups(label: np.ndarray) -> list[np.ndarray]:
    """The rows of each distinct label."""
    order = np.argsort(label, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(label[order])) + 1) if len(label) else []


def means(cell: tuple[np.ndarray, ...], values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The mean of the values in each cell of an array, and NaN where there are none."""
    flat = np.ravel_multi_index(cell, shape) if len(values) else np.zeros(0, int)
    count, total = (np.bincount(flat, weights, np.prod(shape)) for weights in (None, values))
    return (total / np.where(count, count, np.nan)).reshape(shape).astype(np.float32)
