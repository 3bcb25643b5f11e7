"""What recorders write into file names: the centre, the rate and the start."""

import re
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bandcast import units

_GQRX = r"gqrx_\d{8}_\d{6}_(\d+)_(\d+)_fc"
_STAMPS = {
    r"(?<!\d)(\d{8}_\d{6})(z?)(?!\d)": "%Y%m%d_%H%M%S",
    r"(\d\d-\d\d-\d\d_\d\d-\d\d-\d{4})()": "%H-%M-%S_%d-%m-%Y",
}
_QUANTITY = r"(?<![a-z\d])(?<!\d[.,])(\d+(?:\.\d+)?){}(?![a-z\d])"


class Named(NamedTuple):
    center_hz: float | None
    rate_hz: float | None
    start: np.datetime64 | None
    utc: bool


def is_gqrx(path: Path) -> bool:
    return bool(re.search(_GQRX, path.stem.lower()))


def parse(path: Path, *, bare: bool) -> Named:
    """With `bare`, 433.92M is a centre and 250k a rate, as rtl_433 has it. Two that disagree give None."""
    stem = path.stem.lower()
    start, utc = _start(stem)
    if gqrx := re.search(_GQRX, stem):
        return Named(float(gqrx[1]), float(gqrx[2]), start, True)
    # URH's decimal mark is an underscore, and it may add the bandwidth after the rate.
    if urh := re.search(r"(?:^|-)(\d+(?:[_,]\d+)?[kmg]?)hz-(\d+(?:[_,]\d+)?[kmg]?)sps", stem):
        center_hz, rate_hz = (units.parse_hz(re.sub("[_,]", ".", part)) for part in urh.groups())
        return Named(center_hz, rate_hz, start, utc)
    return Named(
        _one(stem, ["([kmg]?)hz", "(m)"][: 1 + bare]),
        _one(stem, ["([kmg]?)sps", "(k)"][: 1 + bare]),
        start,
        utc,
    )


def _one(stem: str, endings: list[str]) -> float | None:
    for ending in endings:
        if found := {units.parse_hz("".join(parts)) for parts in re.findall(_QUANTITY.format(ending), stem)}:
            return found.pop() if len(found) == 1 else None
    return None


def _start(stem: str) -> tuple[np.datetime64 | None, bool]:
    for pattern, layout in _STAMPS.items():
        if match := re.search(pattern, stem):
            try:
                time = datetime.strptime(match[1], layout)
            except ValueError:  # digits that only look like a date
                continue
            if 1970 <= time.year < 2200:
                return np.datetime64(time, "ns"), bool(match[2])
    return None, False
