"""The compiled scanner for large files. It takes plain numbers only, and `lines` deals with anything else."""

# ruff: noqa: SIM109  (numba compiles `in` on a tuple to a loop)

import numpy as np

from bandcast.jit import kernel

_POWERS = 10.0 ** np.arange(61)
_LF, _CR, _SPACE, _QUOTE, _HASH, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _NINE = b'\n\r "#+,-.09'
_E, _NAN, _INF = ord("e"), int.from_bytes(b"nan"), int.from_bytes(b"inf")
_ONE, _WORD = np.uint64(1), np.uint64(8)  # unsigned indices spare each access the test for a negative one


@kernel()
def count(text: np.ndarray, separator: int) -> tuple[int, int]:
    """The line feeds and the separators."""
    n_lines = n_separators = 0
    for start in range(0, text.size, 128):  # counts that fit a byte are added many at a time
        part, lines, separators = text[start : start + 128], np.uint8(0), np.uint8(0)
        for at in range(part.size):
            lines = np.uint8(lines + (part[at] == _LF))
            separators = np.uint8(separators + (part[at] == np.uint8(separator)))
        n_lines, n_separators = n_lines + int(lines), n_separators + int(separators)
    return n_lines, n_separators


@kernel(error_model="numpy")
def scan(
    text: np.ndarray,
    words: np.ndarray,
    separator: int,
    stamp_fields: int,
    stamps: np.ndarray,
    heads: np.ndarray,
    table: np.ndarray,
    levels: np.ndarray,
) -> tuple[int, int, int, int, int]:
    """Fill the arrays of `rows.Rows` from text that ends in a line feed, up to a line that is not plain.

    `words` holds the eight bytes that start at each place in `text`.
    Returns the numbers of bytes, lines, rows, stamps and levels that were taken.
    """
    done: tuple = (0, 0, 0, 0, 0)
    mark = _POINT if separator == _COMMA else _COMMA
    at = previous = size = np.uint64(0)
    line = row = n_stamps = n_levels = 0
    while at < np.uint64(text.size):
        if text[at] == _LF or (text[at] == _CR and text[at + _ONE] == _LF):
            at += _ONE + np.uint64(text[at] == _CR)
            line += 1
            done = (np.int64(at), line, row, n_stamps, n_levels)
            continue
        # Most rows repeat the stamp of the row before. Compare it, and its separator, a word at a time.
        same = bool(size >= _WORD and at + size <= np.uint64(text.size))
        if same:
            differ = words[at + size - _WORD] ^ words[previous + size - _WORD]
            for k in range(np.int64(size // _WORD)):
                differ |= words[at + np.uint64(k) * _WORD] ^ words[previous + np.uint64(k) * _WORD]
            same = not differ
        if not same:
            previous, size, left, dated = at, np.uint64(0), stamp_fields, False
            while left:
                char = text[at + size]
                if char == separator:
                    left -= 1
                elif char < _SPACE or char == _QUOTE or char > 126:
                    return done
                if left and size < np.uint64(stamps.shape[1]):
                    stamps[np.uint64(n_stamps), size] = char
                dated |= _ZERO <= char <= _NINE
                size += _ONE
            if not dated:
                return done
            n_stamps += 1
        at += size - _ONE
        char = text[at]

        field, filled = -heads.shape[0], 0
        while char == separator:
            at += _ONE
            while text[at] == _SPACE:
                at += _ONE
            start = at
            negative = text[at] == _MINUS
            at += np.uint64(negative)
            first, digits, power = at, 0, 0
            while _ZERO <= text[at] <= _NINE:
                digits = digits * 10 + text[at] - _ZERO
                at += _ONE
            n_digits = np.int64(at - first)
            if text[at] == _POINT or text[at] == mark:
                at += _ONE
                while _ZERO <= text[at] <= _NINE:
                    digits = digits * 10 + text[at] - _ZERO
                    power += 1
                    at += _ONE
                n_digits += power
            char = text[at]
            if 0 < n_digits <= 18 and (char == separator or char == _LF or char == _CR):
                value = digits / _POWERS[np.uint64(power)]
            elif 0 < n_digits <= 18 and (char | 32) == _E:
                sign = text[at + _ONE]
                at += _ONE + np.uint64(sign == _MINUS or sign == _PLUS)
                first, exponent = at, 0
                while _ZERO <= text[at] <= _NINE and exponent < 100:
                    exponent = exponent * 10 + text[at] - _ZERO
                    at += _ONE
                power += exponent if sign == _MINUS else -exponent
                if at == first or not -20 < power < _POWERS.size:
                    return done
                value = digits / _POWERS[power] if power > 0 else digits * _POWERS[-power]
            else:
                value, word, windows = np.nan, 0, char == _HASH and digits == 1 and at - first == 2
                while text[at] != separator and text[at] != _LF and text[at] != _CR:
                    word = word << 8 | text[at] | 32
                    at += _ONE
                spelled = at - first == 3 and (word == _NAN or word == _INF)
                if not (at == start or spelled or (windows and n_digits == 1 and text[first] != mark)):
                    return done
            char = text[at]
            if negative:
                value = -value
            if field < 0:
                heads[field + heads.shape[0], row] = value
            else:
                levels[np.uint64(n_levels)] = value
                n_levels += 1
            field += 1
            if at != start:
                filled = field
        if char == _CR and text[at + _ONE] == _LF:
            at += _ONE
        if text[at] != _LF or field < 0:
            return done
        at += _ONE
        table[0, row], table[1, row], table[2, row], table[3, row] = line, n_stamps - 1, field, max(filled, 0)
        line, row = line + 1, row + 1
        done = (np.int64(at), line, row, n_stamps, n_levels)
    return done
