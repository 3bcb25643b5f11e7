"""The unit of level that a heading names."""

import re

import numpy as np

_LINEAR = re.compile(r"(?:[(\[]|[ _](?=\w\w$|w$))([munμ]?)([wv])(?:atts?|olts?)?[)\]]?$")
_LINEAR_UNITS = {"w": (10, 30, "dBm"), "v": (20, 120, "dBuV")}
_PREFIXES = {"": 1, "m": 1e-3, "u": 1e-6, "μ": 1e-6, "n": 1e-9}


def named(heading: str) -> str:
    """The calibrated unit that a heading names, or else dB."""
    match = re.search(r"db(?:[ (](?!m))?(m|[uµμ]v/m|[uµμ]v)(?![a-z/])", heading.lower())
    return "dB" + match[1].replace("v", "V").translate(str.maketrans("µμ", "uu")) if match else "dB"


def in_db(levels: np.ndarray, heading: str) -> tuple[np.ndarray, str]:
    """Levels that are headed as watts or volts in dBm or dBuV, and that unit; others as they are, and "".

    Negative levels show that a heading such as "Level (V)" means something else, like a polarisation.
    """
    match = _LINEAR.search(heading := heading.strip().casefold())
    if not match or "db" in heading or np.count_nonzero(levels < 0) > np.count_nonzero(levels > 0):
        return levels, ""
    factor, offset_db, unit = _LINEAR_UNITS[match[2]]
    return factor * np.log10(np.where(levels > 0, levels * _PREFIXES[match[1]], np.nan)) + offset_db, unit
