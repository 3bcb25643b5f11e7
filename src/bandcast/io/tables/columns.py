"""The kinds of column in a table, and how their headings are told."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

Kind = Literal["number", "hz", "seconds", "time", "text"]

BARE_FROM_HZ = 1e5  # below this, a frequency such as 433.92 more likely means MHz
SCALES: dict[str, dict[str, float]] = {
    "hz": {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9, "k": 1e3, "m": 1e6, "g": 1e9},
    "seconds": {"s": 1, "sec": 1, "seconds": 1, "ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9, "min": 60},
    "number": dict.fromkeys(["db", "dbm", "dbfs", "dbuv", "dbμv", "deg", "degrees", "°", "m"], 1),
    "time": dict.fromkeys(["utc", "gmt", "local", "s", "ms", "us", "ns"], 1),
    "text": {},
}


@dataclass(frozen=True)
class Column:
    """`aliases` are other headings, best first. Case, spaces and punctuation do not count."""

    kind: Kind
    aliases: str = ""  # such as "frequency, centre frequency"
    required: bool = True
    blanks: bool = False  # whether a cell may be empty or say "nan": it becomes NaN, NaT or ""
    bare_from_hz: float = BARE_FROM_HZ  # frequencies below this must name their unit
    elapsed: bool = False  # whether a time may be a number of seconds, which then count from 1970

    def match(self, key: str, heading: str) -> tuple[int, str] | None:
        """How good a heading is for this column (0 is best) and the unit that it names, if it fits."""
        heading, scales = heading[:100].casefold(), SCALES[self.kind]
        names = [_letters(name) for name in [key, *self.aliases.split(",")]]
        if (words := key.rsplit("_", 1))[-1] in scales:
            names[0] = _letters(words[0])
        readings = [(heading, "")]
        if inner := re.fullmatch(r"(.*?)[(\[](.*)[)\]]\s*", heading):
            # A note in brackets says nothing, but an unknown unit of frequency must not pass for Hz.
            known = (unit := inner[2].strip()) in scales
            readings += [(inner[1], unit * known)] if known or self.kind not in ("hz", "seconds") else []
        whole = _letters(heading)
        for unit in sorted(scales, key=len, reverse=True):
            if (len(unit) > 1 and whole.endswith(unit)) or re.search(rf"[\W_]{unit}\W*$", heading):
                readings.insert(
                    0, (re.sub(r"in$" if " in " in heading else "$", "", whole[: -len(unit)]), unit)
                )
                break
        for name, unit in readings:
            if (name := _letters(name)) and name in names:
                return names.index(name), unit
        if whole in names[1:] or (whole and whole == readings[0][1] and self.kind == "hz"):
            return len(names), readings[0][1]
        return None


FREQUENCY = Column("hz", "frequency, f, center frequency, centre frequency, center freq, center, centre")
LEVEL = Column(
    "number",
    "level, amplitude, rssi, dbm, db, dbfs, pwr, psd, signal, magnitude, value, busy, occupied, occupancy",
    blanks=True,
)


@lru_cache(1024)
def _letters(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())
