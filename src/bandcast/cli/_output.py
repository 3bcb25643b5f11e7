"""Results on stdout or in a file: text for people, JSON and CSV for programs."""

import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bandcast import files

if TYPE_CHECKING:
    import pandas as pd


def emit(
    text: str, data: Any, *, table: "pd.DataFrame | None" = None, as_json: bool, output: Path | None
) -> None:
    """Print `text`, or `data` as JSON. A file gets JSON too if its name says so, else `table` as CSV."""
    if as_json or (output and output.suffix.lower() == ".json"):
        text = json.dumps(_plain(data), indent=2, allow_nan=False)
    elif output and table is not None:
        text = table.to_csv(index=False, lineterminator="\n").rstrip("\n")
    if output is None:
        print(text)
        return
    with files.whole(output) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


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
