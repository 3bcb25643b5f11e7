"""Bayesian optimisation of any loss: random trials, then a Gaussian process and expected improvement."""

import json
import math
import warnings
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from bandcast import files, progress, units
from bandcast.errors import BandcastError, check_count
from bandcast.learn import deadline
from bandcast.learn.settings import Setting, Values

FORMAT_VERSION = 1
DEFAULT_TRIALS = 20
_N_DRAWS = 300  # with no untried settings among so many, the space counts as exhausted
Trial = dict[str, Any]  # settings, loss (None for a failure), seconds, failure


def search(
    loss: Callable[[Values], float],
    space: Mapping[str, Setting],
    *,
    trials: int | None = None,
    time_s: float | str | None = None,
    seed: int = 0,
    journal: files.PathLike | None = None,
    subject: str = "",
) -> pd.DataFrame:
    """A row for each trial; the first is the defaults. `attrs["best"]` holds the settings of least loss.

    The search ends after `trials` or `time_s`, whichever comes first. A trial that is still training then
    is stopped and dropped, unless it is the first. `journal` is a file that keeps the finished trials:
    they count towards the budget, and the search goes on as if it had never stopped.
    `subject` names what `loss` measures, so that the journal of another search is refused.
    A trial fails, and the search goes on, if `loss` raises `BandcastError` or is not finite.
    """
    if trials is not None:
        check_count("trials", trials)
    budget_s = math.inf if time_s is None else units.parse_s(time_s) if isinstance(time_s, str) else time_s
    if not budget_s > 0:
        raise BandcastError(f"The time for tuning must be above zero, not {time_s}.")
    most = trials or (DEFAULT_TRIALS if time_s is None else None)
    space = {name: setting for name, setting in space.items() if setting.low < setting.high}
    ranges = {name: [setting.low, setting.high] for name, setting in space.items()}
    header = {"format": "bandcast-tuning", "subject": subject, "seed": int(seed), "space": ranges}
    done = _resume(Path(journal), header) if journal else []

    with progress.task("Tuning", most and max(most - len(done), 0)) as advance:
        for _ in range(len(done), most) if most else count():
            spent_s = [trial["seconds"] for trial in done]
            if done and sum(spent_s) + np.median(spent_s) > budget_s:
                break
            with deadline.within(budget_s - sum(spent_s) if done else math.inf):
                start_s = perf_counter()
                if (values := _next(space, done, seed)) is None or (done and deadline.passed()):
                    break
                trial = {"settings": values, **_try(loss, values), "seconds": perf_counter() - start_s}
                if done and deadline.passed():
                    break
            done.append(trial)
            if journal:
                with files.whole(journal) as scratch:
                    scratch.write_text(json.dumps({**header, "version": FORMAT_VERSION, "trials": done}))
            advance()

    if all(trial["loss"] is None for trial in done):
        raise BandcastError(f"Every trial failed; the first: {done[0]['failure']}")
    rows = [{**trial["settings"], **trial} for trial in done]
    table = pd.DataFrame(rows, columns=[*space, "loss", "seconds", "failure"]).astype({"loss": float})
    table.insert(0, "trial", np.arange(1, len(done) + 1))
    table.attrs = {"best": done[table["loss"].idxmin()]["settings"]}
    return table


def _try(loss: Callable[[Values], float], values: Values) -> Trial:
    try:
        score = float(loss(values))
    except BandcastError as error:
        return {"loss": None, "failure": str(error)}
    if not math.isfinite(score):
        return {"loss": None, "failure": "The loss is not finite."}
    return {"loss": score, "failure": None}


def _resume(path: Path, header: dict[str, Any]) -> list[Trial]:
    files.check_output(path)
    if not path.exists():
        return []
    try:
        saved = json.loads(path.read_bytes())
        if saved["version"] > FORMAT_VERSION:
            raise BandcastError(f"{path}: a newer bandcast wrote this journal; upgrade to resume it.")
        if {key: saved[key] for key in header} != header:
            raise BandcastError(
                f"{path}: this journal is of other data, another model or other options; name a new file."
            )
        return [
            {
                "settings": {name: trial["settings"][name] + 0 for name in header["space"]},
                "loss": None if trial["loss"] is None else float(trial["loss"]),
                "failure": trial["failure"],
                "seconds": float(trial["seconds"]),
            }
            for trial in saved["trials"]
        ]
    except BandcastError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BandcastError(f"{path}: this is not a tuning journal, or it is damaged.") from error


def _next(space: Mapping[str, Setting], done: list[Trial], seed: int) -> dict[str, float] | None:
    """Settings not yet tried. They depend only on the seed and the losses so far."""
    if not done:
        return {name: setting.default for name, setting in space.items()}
    rng = np.random.default_rng([seed, len(done)])
    positions = list(rng.random((_N_DRAWS, len(space))))
    if len(done) >= len(space) + 3 and len({trial["loss"] for trial in done} - {None}) > 1:
        positions.insert(0, _most_promising(space, done, int(rng.integers(2**31))))
    tried = [trial["settings"] for trial in done]
    candidates = ({name: space[name].at(x) for name, x in zip(space, at, strict=True)} for at in positions)
    return next((values for values in candidates if values not in tried), None)


def _most_promising(space: Mapping[str, Setting], done: list[Trial], seed: int) -> np.ndarray:
    from bayes_opt import BayesianOptimization
    from bayes_opt.acquisition import ExpectedImprovement

    # One wild trial would flatten the rest, so bad ones and failures count as merely bad.
    losses = np.array([trial["loss"] for trial in done], float)
    least, middle = np.nanmin(losses), np.nanmedian(losses)
    losses = np.fmin(losses, least + 4 * (middle - least) if middle > least else np.nanmax(losses))
    optimiser = BayesianOptimization(
        None,
        dict.fromkeys(space, (0.0, 1.0)),
        acquisition_function=ExpectedImprovement(xi=0.0),
        random_state=seed,
        verbose=0,
    )
    optimiser.set_gp_params(alpha=1e-3, n_restarts_optimizer=1)  # training is a little noisy
    for trial, loss in zip(done, losses, strict=True):
        position = {name: space[name].position(value) for name, value in trial["settings"].items()}
        optimiser.register(position, (least - loss) / losses.std())
    with warnings.catch_warnings(action="ignore"):  # of length scales that reach their bounds
        suggested = optimiser.suggest()
    return np.array([suggested[name] for name in space])
