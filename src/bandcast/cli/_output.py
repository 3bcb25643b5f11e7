"""Results on stdout or in a file: text for people, JSON and CSV for programs."""

import gzip
import json
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bandcast import files
from bandcast.errors import BandcastError

if TYPE_CHECKING:
    import pandas as pd

_NOT_TEXT = {".html", ".nc", ".parquet", ".xlsx", ".zip", ".bz2", ".xz"}
_JSON_ROWS = 10_000


def emit(
    text: str, data: Any, *, table: "pd.DataFrame | None" = None, as_json: bool, output: Path | None
) -> None:
    """Print `text`, or `data` as JSON. A file gets JSON too if its name says so, else `table` as CSV."""
    name = output.name.lower() if output else ""
    kind = Path(name.removesuffix(".gz")).suffix
    if kind in _NOT_TEXT:
        raise BandcastError(f"{output}: this result is text; name a .csv, .json or .txt file.")
    if as_json or kind == ".json":
        parts = list(_json(data))
    elif output and table is not None:
        parts = [files.csv_text(table).rstrip("\n")]
    else:
        parts = [text]
    if output is None:
        print(*parts, sep="")
        return
    with files.whole(output) as scratch:
        content = bytearray()
        for part in [*parts, "\n"]:
            content += part.encode(errors="replace")
        scratch.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)


def aligned(
    table: "pd.DataFrame | Mapping[str, Any]", columns: Mapping[str, tuple[str, Callable[[Any], str]]]
) -> str:
    """A table as text. `columns` gives the heading and the formatter of each column to show."""
    cells = [
        [
            heading,
            *(
                "-" if missing else show(value)
                for value, missing in zip(table[name], _missing(table[name]), strict=True)
            ),
        ]
        for name, (heading, show) in columns.items()
    ]
    widths = [max(map(len, column)) for column in cells]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*cells, strict=True))


def _missing(column: Any) -> Any:
    return column.isna() if hasattr(column, "isna") else [value is None for value in column]


def _json(value: Any, newline: str = "\n") -> Iterator[str]:
    """Indented JSON in parts, since the records of a million bins would take gigabytes at once."""
    import pandas as pd

    if isinstance(value, Mapping) and value:
        for number, (key, item) in enumerate(value.items()):
            yield f"{',' if number else '{'}{newline}  {json.dumps(str(key))}: "
            yield from _json(item, newline + "  ")
        yield newline + "}"
    elif isinstance(value, pd.DataFrame) and len(value) > _JSON_ROWS:
        for first in range(0, len(value), _JSON_ROWS):
            (records,) = _json(value.iloc[first : first + _JSON_ROWS], newline)
            yield ("," if first else "[") + records.removeprefix("[").removesuffix(newline + "]")
        yield newline + "]"
    else:
        yield json.dumps(_plain(value), indent=2, allow_nan=False).replace("\n", newline)


def _plain(value: Any) -> Any:
    """Tables as lists of records, times as ISO 8601, and unknown values as null."""
    if type(value) is float:  # most of a long table
        return value if math.isfinite(value) else None
    import numpy as np
    import pandas as pd

    match value:
        case pd.DataFrame():
            return _plain(value.to_dict("records"))
        case Mapping():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple() | np.ndarray():
            return [_plain(item) for item in value]
        case _ if pd.isna(value):
            return None
        case pd.Timestamp() | np.datetime64():
            return pd.Timestamp(value).isoformat()
        case float() | np.floating():
            return float(str(value)) if math.isfinite(value) else None  # str keeps float32 short
        case np.generic():
            return value.item()
    return value
