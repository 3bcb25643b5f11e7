"""Binary files as blocks of whole records."""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from bandcast.errors import BandcastError, warn
from bandcast.io import limits
from bandcast.io.parsing import skipped
from bandcast.io.source import Source

_SEARCH_BYTES = 2**14
_MOST_DAMAGED = 1000
Count = Callable[[np.ndarray], np.ndarray]  # from headers to their numbers of levels; 0 for what is no header


def finite(values: np.ndarray) -> np.ndarray:
    """As float32, with NaN for the logarithm of zero and for whatever else is no level."""
    with np.errstate(invalid="ignore", over="ignore"):
        levels = values.astype(np.float32)
        levels[~(np.abs(levels) < 1e38)] = np.nan
    return levels


def even(source: Source, dtype: np.dtype, width: int, skip_bytes: int = 0) -> Iterator[np.ndarray]:
    """Blocks of rows of `width` values each."""
    row_bytes, pending = width * dtype.itemsize, bytearray()
    for chunk in source.chunks():
        pending += chunk[skip_bytes:]
        skip_bytes = max(0, skip_bytes - len(chunk))
        if size := len(pending) // row_bytes * row_bytes:
            yield finite(np.frombuffer(pending[:size], dtype)).reshape(-1, width)
            del pending[:size]
    if pending:
        warn(f"{source.name}: skipped the last sweep, which is cut off.")


def starts_with(source: Source, head: np.dtype, count: Count) -> bool:
    data = source.first_bytes(head.itemsize)
    return len(data) == head.itemsize and bool(count(np.frombuffer(data, head))[0])


def headed(source: Source, head: np.dtype, count: Count) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Runs of equally long records, each a header and float32 levels, as (headers, levels).

    A record counts only if a header or the end follows it: a run that was cut and appended to loses one.
    """
    data, offset, damaged, lost = b"", 0, [], False

    def view(at: int, stride: int, most: int) -> np.ndarray:
        fit = max(0, (len(data) - at - head.itemsize) // stride + 1)
        return np.ndarray(min(fit, most), head, data, min(at, len(data)), (stride,))

    for chunk in chain(source.chunks(), [b""]):
        data, at, batch = data + chunk, 0, 64
        while len(data) - at >= head.itemsize:
            if not (n_levels := int(count(view(at, 1, 1))[0])):
                found = count(view(at, 1, _SEARCH_BYTES)) > 0
                at += int(found.argmax()) if found.any() else found.size
                continue
            limits.check(
                source.name, "bytes in one record", size := head.itemsize + 4 * n_levels, limits.LINE_BYTES
            )
            counts = count(heads := view(at, size, batch))
            if not chunk and 0 <= len(data) - (end := at + heads.size * size) < head.itemsize:
                # What is left must start as a header does, or the last record has lost bytes.
                counts = np.r_[counts, n_levels * data.startswith(data[end : end + 4], at)]
            other = np.flatnonzero(counts != n_levels)
            if n_whole := int(other[0]) - (not counts[other[0]]) if other.size else counts.size - 1:
                levels = np.ndarray((n_whole, n_levels), "<f4", data, at + head.itemsize, (size, 4))
                yield heads[:n_whole], finite(levels)
                at, lost = at + n_whole * size, False
                batch = 64 if other.size else 4 * batch
            elif chunk and not other.size:
                break
            else:
                damaged += [offset + at] * (not lost)
                at, lost = at + 1, True
                if len(damaged) > _MOST_DAMAGED:
                    raise BandcastError(
                        f"{source.name}: it is damaged throughout, from byte {damaged[0]:,} on."
                    )
        data, offset = data[at:], offset + at
    if damaged := damaged + [offset] * bool(data and not lost):
        more = skipped.more(len(damaged))
        warn(f"{source.name}: skipped the record at byte {damaged[0]:,}{more}, which is damaged or cut off.")
