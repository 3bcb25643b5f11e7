"""Pool a spectrogram's cells into many shapes, so that one of them fits any burst."""

import numpy as np

from bandcast.jit import kernel
from bandcast.lanes import columns, load, repeated, store

_POOLS = {2: (4, 16, 64, 256, 1024), 8: (1, 4, 16, 64, 256), 32: (1, 4, 16), 128: (1, 4)}  # frames: bins
_kernel = kernel(_nrt=False, error_model="numpy")
Pools = dict[tuple[int, int], np.ndarray]


def pool(power: np.ndarray, room: np.ndarray) -> Pools:
    """The means for each (frames, bins). They are kept in `room`, which is flat and as large as `power`."""
    pools = {}
    for frames, widths in _POOLS.items():
        for bins in widths:
            if 8 * bins <= power.shape[1]:
                shape = len(power) // frames, power.shape[1] // bins
                pools[frames, bins], room = (
                    room[: shape[0] * shape[1]].reshape(shape),
                    room[shape[0] * shape[1] :],
                )
    _finest(power, pools[2, 4], pools[8, 1], np.zeros(power.shape[1] + 8, np.float32))
    for (frames, bins), out in pools.items():
        if bins > 1 and (frames, bins) != (2, 4):
            _mean_of_fours(pools[frames, bins // 4].reshape(-1), out.reshape(-1))
        elif frames > 8:
            _mean_of_rows(pools[frames // 4, 1], out)
    return {shape: means for shape, means in pools.items() if len(means)}


@_kernel
def _finest(power: np.ndarray, two_by_four: np.ndarray, eight_by_one: np.ndarray, pair: np.ndarray) -> None:
    """Both pools in one pass, since reading the spectrogram takes longer than adding."""
    size = power.shape[1]
    for row in range(len(two_by_four)):
        for i in range(0, size, 8):
            store(
                pair,
                i,
                (load(power, 2 * row * size + i) + load(power, (2 * row + 1) * size + i)) * repeated(0.5),
            )
        _mean_of_fours(pair, two_by_four[row])
        if row // 4 < len(eight_by_one):
            for i in range(row // 4 * size, (row // 4 + 1) * size, 8):
                before = load(eight_by_one, i) if row % 4 else repeated(0.0)
                store(eight_by_one, i, before + load(pair, i - row // 4 * size) * repeated(0.25))


@_kernel
def _mean_of_rows(rows: np.ndarray, out: np.ndarray) -> None:
    size = out.shape[1]
    for row in range(len(out)):
        for i in range(0, size, 8):
            at = 4 * row * size + i
            total = (
                load(rows, at) + load(rows, at + size) + load(rows, at + 2 * size) + load(rows, at + 3 * size)
            )
            store(out, row * size + i, total * repeated(0.25))


@_kernel
def _mean_of_fours(cells: np.ndarray, out: np.ndarray) -> None:
    """`out` holds a multiple of eight, and four values past the end of `cells` are read."""
    for i in range(0, len(out), 8):
        square = columns(cells, 4 * i, 4)
        store(out, i, (square[0] + square[1] + square[2] + square[3]) * repeated(0.25))
