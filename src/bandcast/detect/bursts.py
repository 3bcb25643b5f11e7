"""Bursts in a recording: the STFT, CFAR on pooled cells, a box around each alarm, and boxes joined into packets."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Unpack

import numba
import numpy as np
import pandas as pd

from bandcast import progress, stft
from bandcast.detect import boxes, packets
from bandcast.detect.boxes import CENTER, ENERGY, START, STOP, WIDTH
from bandcast.detect.cells import CellTest, pool
from bandcast.detect.steady import Floor, fitting_size, steady_floor
from bandcast.errors import BandcastError, check_count
from bandcast.io.recordings import Reading, open_recording
from bandcast.recording import Recording, Segment

COLUMNS = "start_s", "stop_s", "freq_hz", "bandwidth_hz", "snr_db"
_BLOCK_CELLS = 1 << 21
_MARGIN = 16  # frames that a block shares with each neighbour
_MOST_THREADS = 12  # each holds up to 64 MB


def bursts(
    source: Any,
    *,
    method: str = "go",
    along: str = "both",
    pfa: float = 1e-6,
    fft_size: int | None = None,
    threads: int | None = None,
    chunk_samples: int = stft.CHUNK_SAMPLES,
    **reading: Unpack[Reading],
) -> pd.DataFrame:
    """Every burst in a recording, file or complex array: start_s, stop_s, freq_hz, bandwidth_hz and snr_db.

    `freq_hz` is an offset if no centre is known. `method` ("go", "ca", "so" or "os") is the CFAR that runs
    `along` "frequency", "time" or "both", and `pfa` its rate for one cell; far fewer alarms become bursts.
    `fft_size` is chosen from the recording unless given, and is kept in the table's `attrs`. `threads` and
    `chunk_samples`, the samples read at once, never change the result. The rest goes to `open_recording`.
    """
    test = CellTest(str(method).lower(), str(along).lower(), pfa)
    if threads is None:
        threads = min(numba.config.NUMBA_NUM_THREADS, _MOST_THREADS)  # type: ignore[attr-defined]
    check_count("threads", threads)
    check_count("chunk_samples", chunk_samples)
    if fft_size is not None and fft_size not in [1 << n for n in range(5, 17)]:
        raise BandcastError(f"fft_size must be a power of two from 32 to 65536, not {fft_size}.")
    recording = open_recording(source, **reading)
    workers = ThreadPoolExecutor(threads)
    try:
        size = int(fft_size or fitting_size(recording, workers.map))
        search = _Search(recording, size, test, chunk_samples)
        segments = [segment for segment in recording.segments if search.blocks(segment)]
        tables = [np.empty((0, len(COLUMNS)))]
        with progress.task("Finding bursts", sum(len(search.blocks(s)) for s in segments)) as advance:
            for segment in segments:
                floor, found = steady_floor(recording, segment, size), []
                for block in workers.map(partial(search.run, segment, floor), search.blocks(segment)):
                    found.append(block)
                    advance()
                tables.append(search.rows(segment, np.concatenate(found)))
    finally:
        workers.shutdown(cancel_futures=True)
    table = pd.DataFrame(np.concatenate(tables), columns=COLUMNS)
    table.attrs["fft_size"] = size
    return table


class _Search:
    """Works a segment in blocks of frames. Their length follows from the FFT size alone."""

    def __init__(self, recording: Recording, size: int, test: CellTest, chunk_samples: int) -> None:
        self.recording, self.size, self.test, self.chunk_samples = recording, size, test, chunk_samples
        self.frames = min(max(_BLOCK_CELLS // size, 512), 16384)
        self.own = threading.local()

    def blocks(self, segment: Segment) -> range:
        """The first frame that each block answers for."""
        total = stft.n_frames(segment.count, self.size)
        return range(0, total if total >= 2 else 0, self.frames - 2 * _MARGIN)

    def run(self, segment: Segment, floor: Floor, begin: int) -> np.ndarray:
        """The measured boxes of one block, in the segment's frames."""
        total, size = stft.n_frames(segment.count, self.size), self.size
        first, count = max(min(begin - _MARGIN, total - self.frames), 0), min(self.frames, total)
        if not hasattr(self.own, "room"):  # fresh memory for each block would cost more than the CFAR
            self.own.room = np.empty((2, self.frames, size), np.float32)
        x = stft.power(
            self.recording,
            segment.first + first * (size // 2),
            count,
            size,
            gain=1 / floor.power,
            out=self.own.room[0],
            chunk_samples=self.chunk_samples,
        )
        pools = dict(pool(x, self.own.room[1].reshape(-1)))
        noise = _noise(pools)
        seeds = self.test.seeds(pools, noise, size)
        if self.recording.real:
            x[:, : size // 2], seeds = noise, seeds[seeds[:, 2] >= size // 2]
        found, spare = np.empty((len(seeds), 8)), np.empty(2 * max(x.shape), np.float32)
        corners = np.empty((len(seeds), 4), np.int64)
        found = found[: boxes.find(x, seeds, noise, floor.power / floor.smooth, spare, corners, found)]

        whole = found[:, STOP] - found[:, START]
        end = begin + self.frames - 2 * _MARGIN
        found[:, [START, STOP]] = np.clip(found[:, [START, STOP]] + first, begin, end)
        kept = found[:, STOP] - found[:, START]
        found[:, ENERGY] *= kept / whole
        return found[kept > 0]

    def rows(self, segment: Segment, found: np.ndarray) -> np.ndarray:
        frame_s, bin_hz = self.size / 2 / self.recording.rate_hz, self.recording.rate_hz / self.size
        start, stop, center, width, energy = packets.join(found, frame_s).T[
            [START, STOP, CENTER, WIDTH, ENERGY]
        ]
        return np.c_[
            segment.start_s + (start + 0.5) * frame_s,
            segment.start_s + (stop + 0.5) * frame_s,
            (segment.center_hz or 0) + (center - self.size // 2) * bin_hz,
            width * bin_hz,
            10 * np.log10(energy / (stop - start) / width),
        ]


def _noise(pools: dict[tuple[int, int], np.ndarray]) -> float:
    """A block's noise over the steady floor: 1, unless the gain or the noise has risen throughout it."""
    frames, bins = max(pools, key=lambda shape: (min(shape[0] * shape[1], 512), -shape[0]))
    heard = pools[frames, bins][pools[frames, bins] > 0]
    if not len(heard):
        return 1.0
    low = float(np.partition(heard, len(heard) // 10)[len(heard) // 10])
    return max(low / (1 - 1.2 / np.sqrt(frames * bins / 2 + 1)), 1.0)
