"""A table that has been read: an array for each column, and where each row stood."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from bandcast.errors import BandcastError
from bandcast.io.parsing import level_units

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Table:
    name: str
    line: np.ndarray  # each row's line in the file, or its row in Parquet, from 1
    place: str = "line"
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    headings: dict[str, str] = field(default_factory=dict)  # as written; "" without a header
    units: dict[str, str] = field(default_factory=dict)  # in each heading, in lower case, or ""
    utc: bool = False  # whether the times are known to be UTC

    def __getitem__(self, key: str) -> np.ndarray:
        return self.columns[key]

    def __contains__(self, key: str) -> bool:
        return key in self.columns

    def __len__(self) -> int:
        return self.line.size

    def fault(self, row: int, cause: str) -> BandcastError:
        return BandcastError(f"{self.name}: on {self.place} {self.line[row]}, {cause}.")

    def check(self, good: np.ndarray, cause: str) -> None:
        if not good.all():
            raise self.fault(int(good.argmin()), cause)

    def level_unit(self) -> str:
        """That of the column `power_db`."""
        return level_units.named(f"{self.headings['power_db']} {self.units['power_db']}")

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.columns, copy=False)
