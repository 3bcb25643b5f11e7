"""Telling the user which lines were skipped, and why."""

import numpy as np

from bandcast.errors import BandcastError, warn
from bandcast.io.parsing.rows import Rows


def report(name: str, n_good: int, faults: dict[str, np.ndarray], place: str = "line") -> None:
    """Warn of the lines skipped for each cause. Refuse a file that is mostly so."""
    for cause, lines in faults.items():
        if lines.size > n_good:
            raise BandcastError(f"{name}: {place} {lines.min() + 1}{more(lines.size)} {cause}.")
    if not n_good:
        raise BandcastError(f"{name}: it holds no whole row of levels.")
    for cause, lines in faults.items():
        if lines.size:
            warn(f"{name}: skipped {place} {lines.min() + 1}{more(lines.size)}, which {cause}.")


def report_rows(
    name: str, rows: Rows, good: np.ndarray, faults: dict[str, np.ndarray], place: str = "line"
) -> None:
    """Like `report`, and the same for the unreadable levels in the good rows."""
    report(name, int(np.count_nonzero(good)), faults, place)
    if rows.unreadable:
        kept = np.isin([line for line, _ in rows.unreadable], rows.line[good])
        if n_cells := int(kept.sum()):
            line, cell = rows.unreadable[kept.argmax()]
            fault = f"{name}: {cell.strip()[:40]!r} on line {line + 1}{more(n_cells)} is not a number"
            if n_cells > rows.filled[good].sum() / 2:
                raise BandcastError(f"{fault}.")
            warn(f"{fault}; it counts as unobserved.")


def more(count: int) -> str:
    return f" (and {count - 1:,} more like it)" if count > 1 else ""
