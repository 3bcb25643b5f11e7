"""Time bandcast.cfar beside scipy.ndimage on 16384 x 1024 float32 cells: python benchmarks/cfar.py"""

from functools import partial
from timeit import repeat

import numpy as np
from scipy import ndimage

import bandcast

GUARD = 2


def scipy_mean(power, train):
    """One window mean and the comparison: less than any of CA, GO and SO needs."""
    return power > 10 * ndimage.uniform_filter1d(power, train, axis=-1)


def scipy_rank(power, train):
    footprint = np.ones((1, 2 * (train + GUARD) + 1), bool)
    footprint[0, train:-train] = False
    return power > 10 * ndimage.rank_filter(power, int(np.ceil(1.5 * train)) - 1, footprint=footprint)


def cells_per_s(detect, power, times):
    return power.size / min(repeat(partial(detect, power), number=1, repeat=times))


def main():
    power = np.random.default_rng(0).standard_exponential((16384, 1024), np.float32)
    print("method  train  bandcast M cells/s  scipy M cells/s  ratio")
    for train in (4, 16, 23, 64, 127):
        mean_rate = cells_per_s(partial(scipy_mean, train=train), power, 10)
        rank_rate = cells_per_s(partial(scipy_rank, train=train), power[:128], 2)  # all rows take minutes
        for method in ("ca", "go", "so", "os"):
            rate = cells_per_s(partial(bandcast.cfar, method=method, train=train, guard=GUARD), power, 40)
            peer = rank_rate if method == "os" else mean_rate
            print(f"{method:6}  {train:5}  {rate / 1e6:18.0f}  {peer / 1e6:15.1f}  {rate / peer:5.1f}")


if __name__ == "__main__":
    main()
