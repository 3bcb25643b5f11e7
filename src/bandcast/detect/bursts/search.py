"""Search a recording for boxes, a block of frames at a time. The blocks follow from the FFT size alone."""

import threading
from functools import lru_cache, partial

import numpy as np
from scipy import special

from bandcast import stft
from bandcast.detect.bursts import artefacts, boxes, seeds
from bandcast.detect.bursts.boxes import ENERGY, START, STOP
from bandcast.detect.bursts.pooling import Pools, pool
from bandcast.detect.bursts.steady_floor import Floor, steady_floor
from bandcast.detect.cells import CellTest, worth
from bandcast.recording import Recording, Segment

_BLOCK_CELLS = 1 << 21
_MARGIN = 16  # frames that a block shares with each neighbour


class Search:
    """Threads may share one."""

    def __init__(self, recording: Recording, test: CellTest, chunk_samples: int) -> None:
        self.recording, self.test, self.chunk_samples = recording, test, chunk_samples
        self.floor = lru_cache(maxsize=4)(partial(steady_floor, recording))
        self._only: tuple[tuple[Segment, int], np.ndarray] | None = None
        self._own = threading.local()

    def __reduce__(self) -> tuple:
        return Search, (self.recording, self.test, self.chunk_samples)

    def blocks(self, segment: Segment, size: int) -> range:
        """The first frame that each block answers for."""
        total = stft.n_frames(segment.count, size)
        return range(0, total if total >= 2 else 0, _block_frames(size) - 2 * _MARGIN)

    def block(self, segment: Segment, floor: Floor, begin: int) -> np.ndarray:
        """The measured boxes of one block, cut to the frames that it answers for."""
        size = len(floor.power)
        total, frames = stft.n_frames(segment.count, size), _block_frames(size)
        first = max(min(begin - _MARGIN, total - frames), 0)
        found = self.stretch(segment, floor, first, min(frames, total))
        whole = found[:, STOP] - found[:, START]
        found[:, [START, STOP]] = np.clip(found[:, [START, STOP]], begin, begin + frames - 2 * _MARGIN)
        kept = found[:, STOP] - found[:, START]
        found[:, ENERGY] *= kept / whole
        return found[kept > 0]

    def only_block(self, segment: Segment, size: int) -> np.ndarray:
        """The boxes of a short segment. They are kept, since the last size that is tried is the one used."""
        if self._only is None or self._only[0] != (segment, size):
            self._only = (segment, size), self.block(segment, self.floor(segment, size), 0)
        return self._only[1]

    def stretch(self, segment: Segment, floor: Floor, first: int, count: int) -> np.ndarray:
        """The measured boxes in `count` of the segment's frames."""
        size = len(floor.power)
        room = self._room(count * size)
        x = stft.power(
            self.recording,
            segment.first + first * (size // 2),
            count,
            size,
            gain=1 / floor.power,
            out=room[0, : count * size].reshape(count, size),
            chunk_samples=self.chunk_samples,
        )
        pools = pool(x, room[1])
        noise = _noise(pools)
        alarms = seeds.find(self.test, pools, noise, size)
        if self.recording.real:
            x[:, : size // 2], alarms = noise, alarms[alarms[:, seeds.BIN] >= size // 2]
        spurs = floor.power / floor.smooth
        found = boxes.find(x, alarms, noise, spurs)
        if len(found) and (
            false := artefacts.at_edges(x, found, spurs) + artefacts.of_impulses(x, found, noise)
        ):
            found = np.delete(found, false, axis=0)
        found[:, [START, STOP]] += first
        return artefacts.without_harmonics(found, self.recording, segment, size)

    def _room(self, cells: int) -> np.ndarray:
        """This thread's two rows, which the kernels may read past.

        Fresh memory for each block would cost more than the CFAR does."""
        if not hasattr(self._own, "room") or self._own.room.shape[1] < cells + 16:
            self._own.room = np.zeros((2, max(cells, _BLOCK_CELLS) + 16), np.float32)
        return self._own.room


def _block_frames(size: int) -> int:
    return min(max(_BLOCK_CELLS // size, 512), 16384)


def _noise(pools: Pools) -> float:
    """A block's noise over the steady floor: 1, unless the gain or the noise has risen throughout it."""
    shape = (8, 4) if (8, 4) in pools else (2, 4)  # small enough to fit between the hops in a busy band
    heard = pools[shape].reshape(-1)[::23]
    heard = heard[heard > 0]
    if not len(heard):
        return 1.0
    low = float(np.partition(heard, len(heard) // 10)[len(heard) // 10])
    return max(low * worth(*shape) / special.gammaincinv(worth(*shape), 0.1), 1.0)
