"""Results on stdout or in a file: text for people, JSON and CSV for programs."""

import gzip
import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bandcast import files
from bandcast.errors import BandcastError

if TYPE_CHECKING:
    import pandas as pd

_NOT_TEXT = {".nc", ".parquet", ".xlsx", ".zip", ".bz2", ".xz"}


def emit(
    text: str, data: Any, *, table: "pd.DataFrame | None" = None, as_json: bool, output: Path | None
) -> None:
    """Print `text`, or `data` as JSON. A file gets JSON too if its name says so, else `table` as CSV."""
    name = output.name.lower() if output else ""
    kind = Path(name.removesuffix(".gz")).suffix
    if kind in _NOT_TEXT:
        raise BandcastError(f"{output}: this result is text; name a .csv, .json or .txt file.")
    if as_json or kind == ".json":
        text = json.dumps(_plain(data), indent=2, allow_nan=False)
    elif output and table is not None:
        text = files.csv_text(table).rstrip("\n")
    if output is None:
        print(text)
        return
    with files.whole(output) as scratch:
        content = (text + "\n").encode(errors="replace")
        scratch.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)


def aligned(table: "pd.DataFrame", columns: Mapping[str, tuple[str, Callable[[Any], str]]]) -> str:
    """A table as text. `columns` gives the heading and the formatter of each column to show."""
    cells = [
        [
            heading,
            *(
                "-" if missing else show(value)
                for value, missing in zip(table[name], table[name].isna(), strict=True)
            ),
        ]
        for name, (heading, show) in columns.items()
    ]
    widths = [max(map(len, column)) for column in cells]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*cells, strict=True))


def _plain(value: Any) -> Any:
    """Tables as lists of records, times as ISO 8601, and unknown values as null."""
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
