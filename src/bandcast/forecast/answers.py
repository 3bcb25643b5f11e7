"""Calls to the `predict` of a user's own forecaster, with a check of what comes back."""

from typing import Any

import numpy as np

from bandcast import progress
from bandcast.errors import BandcastError
from bandcast.forecast.interface import Forecast, Past
from bandcast.learn import deadline
from bandcast.learn.family import blamed
from bandcast.learn.scores import DECILES

_MOST_EXAMPLES, _MOST_CELLS = 1024, 2_000_000  # in one call
Parts = list[np.ndarray]  # only the levels, or the three or four fields of a `Forecast`


def checked(name: str, model: Any, past: Past) -> Parts:
    """The answer to one call, as arrays over (example, step)."""
    n, horizon = shape = len(past), past.horizon
    with blamed(name, model, "predict"):
        answer = model.predict(past)
    if not isinstance(answer, Forecast):
        level_db = _numbers(name, "", answer, shape, (n,), (n, 1))
        return [np.broadcast_to(level_db.reshape(n, -1), shape)]
    shapes = shape, (n, horizon, len(DECILES)), shape, shape
    given = answer[:3] if answer.p_clear is None else answer
    parts = [
        _numbers(name, f" as {f}", part, s)
        for f, part, s in zip(Forecast._fields, given, shapes, strict=False)
    ]
    if any((abs(chance - 0.5) > 0.501).any() for chance in parts[2:]):
        raise BandcastError(f"The model '{name}' returned chances that do not lie from 0 to 1.")
    return parts


def gathered(
    name: str, model: Any, past: Past, known: np.ndarray, steps: slice | np.ndarray = slice(None)
) -> tuple[Parts, int]:
    """The answers for any number of examples at some `steps`, and how many were not finite.

    Those are NaN, as are the examples that are not asked: of a channel that is not `known`, or with no past.
    """
    size, n_asked, n_good = min(_MOST_EXAMPLES, _MOST_CELLS // past.horizon), 0, 0
    wholes: Parts = []
    with progress.task(f"Forecasting with {name}", -(-len(past) // size)) as advance:
        for start in range(0, len(past), size):
            deadline.check()
            piece = past.only(slice(start, start + size))
            if (rows := np.flatnonzero(known[piece.channel] & ~np.isnan(piece.last_db))).size:
                parts = [part[:, steps] for part in _blind(name, model, piece.only(rows))]
                wholes = wholes or [np.full((len(past), *p.shape[1:]), np.nan, np.float32) for p in parts]
                if len(parts) != len(wholes):
                    raise changeable(name)
                good = np.all([np.isfinite(part).reshape(len(rows), -1).all(1) for part in parts], axis=0)
                for whole, part in zip(wholes, parts, strict=True):
                    whole[start + rows[good]] = part[good]
                n_asked, n_good = n_asked + len(rows), n_good + int(good.sum())
            advance()
    if n_asked and not n_good:
        raise BandcastError(
            f"The model '{name}' returned NaN or infinity for every example; past.level_db and "
            "training.level_db are NaN where nothing was observed, and past.recent_db(n) never is."
        )
    return wholes, n_asked - n_good


def _blind(name: str, model: Any, past: Past) -> Parts:
    """The answers of a model that may pool its examples, where a later one's past is an earlier one's future.

    If the earliest get other answers without the rest, each time is asked by itself.
    """
    earliest, *later = past.by_origin()
    if not later:
        return checked(name, model, past)

    def alone(rows: np.ndarray) -> Parts:
        # Never one example, whose axis a model may squeeze away.
        asked = past.only(np.resize(rows, max(len(rows), 2)))
        return [part[: len(rows)] for part in checked(name, model, asked)]

    first, together = alone(earliest), checked(name, model, past)
    if all(np.allclose(a, b[earliest], 0, 1e-3, True) for a, b in zip(first, together, strict=False)):
        return together
    each = [first, *map(alone, later)]
    if any(len(parts) != len(first) for parts in each):
        raise changeable(name)
    order = np.argsort(np.concatenate([earliest, *later]))
    return [np.concatenate(parts)[order] for parts in zip(*each, strict=True)]


def changeable(name: str) -> BandcastError:
    return BandcastError(f"The model '{name}' must return the same kind of answer every time.")


def _numbers(name: str, role: str, answer: Any, *shapes: tuple[int, ...]) -> np.ndarray:
    """`answer` as an array of one of the `shapes`. The first is the one to ask for."""
    try:
        array = np.asarray(answer, np.float32)
    except (TypeError, ValueError):
        array = None
    if array is not None and array.shape in shapes:
        return array
    found = f"the shape {array.shape}" if array is not None and array.ndim else f"a {type(answer).__name__}"
    axes = ", ".join(("examples", "horizon", "deciles")[: len(shapes[0])])
    raise BandcastError(
        f"The model '{name}' returned {'nothing' if answer is None else found}{role} from predict, "
        f"where an array of ({axes}) = {shapes[0]} is needed."
    )
