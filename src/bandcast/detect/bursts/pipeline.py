"""Bursts in a recording: the STFT, CFAR on pooled cells, boxes around the alarms, then packets."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, Unpack

import numba
import numpy as np
import pandas as pd

from bandcast import cluster, progress, stft
from bandcast.detect.bursts import artefacts, packets
from bandcast.detect.bursts.boxes import CENTER, ENERGY, START, STOP, WIDTH
from bandcast.detect.bursts.frame_length import fitting_size
from bandcast.detect.bursts.search import Search
from bandcast.detect.bursts.steady_floor import Floor
from bandcast.detect.cells import CellTest
from bandcast.errors import BandcastError, check_count
from bandcast.io.recordings import Reading, open_recording
from bandcast.recording import Segment

COLUMNS = "start_s", "stop_s", "freq_hz", "bandwidth_hz", "snr_db"
_BATCH = 4096  # boxes
_RUN = 8  # blocks in a task for a cluster, since one takes only milliseconds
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
    scheduler: Any = None,
    **reading: Unpack[Reading],
) -> pd.DataFrame:
    """List the bursts in `source`, which is a recording, its file or an array of complex samples.

    `method` ("go", "ca", "so" or "os") is the CFAR that runs `along` "frequency", "time" or "both", and `pfa`
    its rate for one cell; far fewer alarms become bursts. `fft_size` is chosen from the recording unless
    given. `threads`, `chunk_samples` (read at once) and `scheduler` (the address of a Dask cluster whose
    workers can open the same file) never change the result. The rest, such as `rate_hz` and `center_hz`, goes
    to `open_recording`.

    The columns are `start_s`, `stop_s`, `freq_hz` (an offset if no centre is known), `bandwidth_hz` and the
    `snr_db` in that bandwidth. `attrs["fft_size"]` is the size that was used.
    """
    test = CellTest(str(method).lower(), str(along).lower(), pfa)
    if threads is None:
        threads = min(numba.config.NUMBA_NUM_THREADS, _MOST_THREADS)  # type: ignore[attr-defined]
    check_count("threads", threads)
    check_count("chunk_samples", chunk_samples)
    if fft_size is not None and fft_size not in [1 << n for n in range(5, 17)]:
        raise BandcastError(f"fft_size must be a power of two from 32 to 65536, not {fft_size}.")
    recording = open_recording(source, **reading)
    search, workers = Search(recording, test, chunk_samples), ThreadPoolExecutor(threads)
    try:
        size = int(fft_size or fitting_size(search, workers.map))
        plan = [
            (segment, blocks) for segment in recording.segments if (blocks := search.blocks(segment, size))
        ]
        tables = [np.empty((0, len(COLUMNS)))]
        with (
            cluster.on(scheduler),
            progress.task("Finding bursts", sum(len(blocks) for _, blocks in plan)) as advance,
        ):
            for segment, blocks in plan:
                found = _boxes(search, segment, size, blocks, workers.map)
                for joined in _joined(found, size / 2 / recording.rate_hz, advance):
                    # Once more, since a weak harmonic may span several pulses of a packet.
                    sent = artefacts.without_harmonics(joined, recording, segment, size)
                    tables.append(_rows(sent, segment, size, recording.rate_hz))
    finally:
        workers.shutdown(cancel_futures=True)
    table = pd.DataFrame(np.concatenate(tables), columns=COLUMNS).sort_values(
        "start_s", kind="stable", ignore_index=True
    )
    table.attrs["fft_size"] = size
    return table


def _boxes(
    search: Search, segment: Segment, size: int, blocks: range, each: Callable
) -> Iterable[np.ndarray]:
    """The boxes of each block, from this machine's threads or from a cluster."""
    if len(blocks) == 1:
        return [search.only_block(segment, size)]
    floor, run = search.floor(segment, size), _RUN if cluster.in_use() else 1
    tasks = ((search, segment, floor, blocks[at : at + run]) for at in range(0, len(blocks), run))
    return chain.from_iterable(cluster.spread(_searched, tasks, each))


def _searched(search: Search, segment: Segment, floor: Floor, blocks: range) -> list[np.ndarray]:
    return [search.block(segment, floor, begin) for begin in blocks]


def _joined(blocks: Iterable[np.ndarray], frame_s: float, advance: progress.Advance) -> Iterator[np.ndarray]:
    """Join the blocks' boxes in batches, which bounds the memory. Those that may go on wait for the next."""
    waiting, count = [], 0
    for boxes in blocks:
        advance()
        waiting.append(boxes)
        count += len(boxes)
        if count > _BATCH:
            joined = packets.join(np.concatenate(waiting), frame_s)
            recent = joined[:, STOP] > joined[:, STOP].max() - packets.longest_pause(frame_s)
            yield joined[~recent]
            waiting, count = [joined[recent]], 0
    yield packets.join(np.concatenate(waiting), frame_s)


def _rows(boxes: np.ndarray, segment: Segment, size: int, rate_hz: float) -> np.ndarray:
    frame_s, bin_hz = size / 2 / rate_hz, rate_hz / size
    start, stop, center, width, energy = boxes.T[[START, STOP, CENTER, WIDTH, ENERGY]]
    return np.c_[
        segment.start_s + (start + 0.5) * frame_s,
        segment.start_s + (stop + 0.5) * frame_s,
        (segment.center_hz or 0) + (center - size // 2) * bin_hz,
        width * bin_hz,
        10 * np.log10(energy / (stop - start) / width),
    ]
