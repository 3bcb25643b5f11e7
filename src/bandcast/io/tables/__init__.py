"""The one reader of a table with named columns, as people save it: delimited text, compressed, or Parquet.

    table = tables.read(
        "sites.csv",
        {
            "site": Column("text", "name, sensor"),
            "freq_hz": Column("hz", "frequency, centre"),  # also "Freq (MHz)", "freq_khz", "433.92 MHz"
            "power_db": Column("number", "level, rssi", blanks=True),
            "time": Column("time", "timestamp, date", required=False),  # joins a date and a time column
        },
        headerless=[["freq_hz"], ["freq_hz", "power_db"]],  # by the number of columns, if there is no header
    )
    table["freq_hz"]  # an array; `"time" in table` tells whether an optional column is there
    table.check(table["freq_hz"] > 0, "the frequency is not positive")  # names the file and the line
    table.frame()  # a pandas.DataFrame

Kinds: "number", "hz" and "seconds" give float64, "time" datetime64[ns], and "text" str objects. "seconds"
also takes 01:02:03.5, and dates, which count from 1970. A key is a heading too, with or without its unit.
"power_db" is converted if its heading names watts or volts.
"""

from bandcast.io.tables.columns import Column
from bandcast.io.tables.reader import batches, has, header_of, read
from bandcast.io.tables.table import Table

__all__ = ["Column", "Table", "batches", "has", "header_of", "read"]
