"""Delimited text as tools, spreadsheets and people save it. Every text format goes through here."""

import codecs
import csv
import math
import re
from collections.abc import Iterator
from contextlib import suppress

from bandcast.io import limits
from bandcast.io.source import Source

SEPARATORS = ",;\t|"
_OPENING_LINES = 200
_MISSING = re.compile(r"|[+-]?(nan(\(\w*\))?|1[.,]#.*)|#?n/?a|null|none|-+", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?\d{1,3}([.,'\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")


def decode(line: bytes) -> str:
    # Joined files carry byte-order marks inside, and a power cut leaves NULs.
    return line.decode("utf-8", "replace").strip("\ufeff\0")


def decode_lines(content: bytes) -> list[str]:
    """`decode` of each line, in one pass."""
    whole = content.decode("utf-8", "replace").replace("\r\n", "\n").replace("\r", "\n")
    lines = whole.removesuffix("\n").split("\n") if whole else []  # `splitlines` knows more line ends
    return [line.strip("\ufeff\0") for line in lines] if "\ufeff" in whole or "\0" in whole else lines


def opening(source: Source) -> list[str]:
    """The first lines, among which a format looks for its start: titles and notes may come first."""
    if source.opening is None:
        if len(lines := source.first_bytes(2**16).splitlines()) <= _OPENING_LINES:
            lines = source.head().splitlines()
        source.opening = [decode(line) for line in lines[:_OPENING_LINES]]
    return source.opening


def separators(lines: list[str]) -> list[str]:
    """Those that occur at all."""
    whole = "".join(lines)
    return [mark for mark in SEPARATORS if mark in whole]


def first_separator(line: str) -> str:
    """For a line of numbers. A comma may mark decimals, so it comes last, before spaces."""
    return next((mark for mark in ";\t|," if mark in line), " ")


def split(line: str, separator: str) -> list[str]:
    if '"' in line:
        with suppress(csv.Error):
            return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split(separator)


def plain(field: str) -> str:
    """A number with a decimal point and no thousands marks. A lone comma or point is a decimal mark."""
    field = field.strip().replace("−", "-")
    if (match := _THOUSANDS.fullmatch(field)) and not re.fullmatch(r"[+-]?\d+[.,]\d+", field):
        field = field.replace(match[1], "")
    return field.replace(",", ".")


def is_missing(field: str) -> bool:
    return bool(_MISSING.fullmatch(field.strip()))


def number(field: str) -> float | None:
    """A field's value: NaN for any spelling of "missing" or of infinity, and None for other text."""
    try:
        value = float(field)
    except ValueError:
        if is_missing(field):
            return math.nan
        if (word := field.strip().lower()) in ("false", "true"):  # in a table of occupancy
            return float(word == "true")
        try:
            value = float(plain(field))
        except ValueError:
            return None
    return value if abs(value) < 1e38 else math.nan


def blocks(source: Source) -> Iterator[bytes]:
    """The text in blocks of whole lines. Only the last may lack its line end."""
    pending: list[bytes | memoryview] = []
    for index, chunk in enumerate(source.chunks()):
        if not index:
            chunk = chunk.removeprefix(codecs.BOM_UTF8)
        # A final CR may be half of a CRLF.
        if end := chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1:
            yield b"".join([*pending, memoryview(chunk)[:end]])
            pending = []
        pending.append(chunk[end:])
        limits.check(source.name, "bytes in one line", sum(map(len, pending)), limits.LINE_BYTES)
    if rest := b"".join(pending):
        yield rest


def ends_mid_number(last_line: str, earlier_lines: list[str], separator: str, first_level: int) -> bool:
    """Whether a last line without a line end was cut: its last level is shorter than those around it."""
    *others, last = [
        plain(field)
        for line in [*earlier_lines, last_line]
        for field in split(line, separator)[first_level:][-16:]
    ] or [""]
    if re.fullmatch(r"[+-]|[+-]?\d*\.|[\d.+-]+e[+-]?", last):
        return True
    shapes = [re.fullmatch(r"[+-]?(\d{1,4})\.?(\d*)", field) for field in others]
    digits = [(len(shape[1]), len(shape[2])) for shape in shapes if shape]
    if re.fullmatch(r"[\d.]+(e-?\d)?", last) and others and all("e" in field for field in others):
        return True  # linear power that lost its exponent, or the second digit of it
    if not digits or not (shape := re.fullmatch(r"[+-]?(\d+)\.?(\d*)", last)):
        return False
    wholes, decimals = zip(*digits, strict=True)
    if len(set(decimals)) == 1 and decimals[0] and len(decimals) > 2:
        return len(shape[2]) < decimals[0]
    return not shape[2] and len(shape[1]) < min(wholes)
