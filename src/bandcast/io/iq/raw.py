"""Headerless samples. The extension, or the user, says how they are encoded."""

import re
from pathlib import Path

import numpy as np

from bandcast.errors import BandcastError
from bandcast.io.iq import names
from bandcast.io.iq.stored import Capture, Encoding, Stored

# URH counts the bits of I and Q together, so its complex16 is 8-bit.
_TYPES = {
    extension: datatype
    for datatype, extensions in {
        "cu8": "uc8 complex16u",
        "cs8": "sc8 c8 ci8 complex16s",
        "cu16": "complex32u",
        "cs16": "sc16 c16 ci16 complex32s",
        "cs32": "sc32 c32 ci32",
        "cf32": "cfile fc32 complex",
        "cf64": "fc64",
        "ru8": "u8",
        "rs8": "s8",
        "rs16": "s16",
        "rf32": "f32",
        "rf64": "f64",
    }.items()
    for extension in [datatype, *extensions.split()]
}


def datatype_of(path: Path) -> str | None:
    extension = path.suffix.lower()[1:]
    return "cf32" if extension == "raw" and names.is_gqrx(path) else _TYPES.get(extension)


def encoding(datatype: str) -> Encoding:
    """An extension such as `cs16`, or a SigMF datatype such as `ci16_be`."""
    typed = datatype.lower().lstrip(".")
    match = re.fullmatch(r"([cr])(f32|f64|[isu](?:8|16|32))(_le|_be)?", _TYPES.get(typed, typed))
    if not match:
        raise BandcastError(f"'{datatype}' is not a sample type; write it like cu8, cs8, cs16 or cf32.")
    form, kind, bits = match[1], match[2][0].replace("s", "i"), int(match[2][1:])
    dtype = np.dtype(f"{'>' if match[3] == '_be' else '<'}{kind}{bits // 8}")
    return Encoding(dtype, real=form == "r", midpoint=match[1] + match[2] == "cu8")


def read(path: Path, datatype: str) -> Stored:
    encoded, named = encoding(datatype), names.parse(path, bare=True)
    capture = Capture(0, 0, named.center_hz, named.start)
    size = path.stat().st_size
    return Stored(str(path), f"raw {datatype}", path, encoded, [capture], size, named.rate_hz, named.utc)
