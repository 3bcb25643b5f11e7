"""The block protocol: T values of a chaotic map are seen, and the next T are predicted."""

from time import perf_counter
from typing import Any

import numpy as np

from bandcast import simulate
from bandcast.hops.model import Model, fit
from bandcast.hops.study.plan import PARTS, TRAINING_SHARE, Plan
from bandcast.learn import scores

Row = dict[str, Any]


def cut(values: np.ndarray, block: int) -> tuple[np.ndarray, np.ndarray]:
    """What is seen and what is to be predicted, each as (block, step)."""
    pairs = values[: len(values) // (2 * block) * 2 * block].reshape(-1, 2, block)
    return pairs[:, 0], pairs[:, 1]


def untuned(plan: Plan, name: str, source: str, block: int, seed: int) -> list[Row]:
    _run(plan, name, source, block, seed, steps=1)  # so that compiling is not timed
    return [_run(plan, name, source, block, seed)[1]]


def tuned(plan: Plan, name: str, block: int, seed: int) -> list[Row]:
    """The tuned model; for `ntcn-gru` also each part switched off, under the settings that were found."""
    model, row = _run(plan, name, "logistic", block, seed, trials=plan.trials)
    best = model.predictor.settings  # type: ignore[attr-defined]
    rows = [row | {"variant": "tuned"}]
    for part in PARTS if name == "ntcn-gru" else ():
        _, row = _run(plan, name, "logistic", block, seed, **best, **{part: 0})
        rows.append(row | {"variant": f"no {part}"})
    return rows


def _run(plan: Plan, name: str, source: str, block: int, seed: int, **settings: Any) -> tuple[Model, Row]:
    values, split = simulate.chaotic(source, plan.hops, seed=seed), int(TRAINING_SHARE * plan.hops)
    values = (values - values[:split].mean()) / values[:split].std()
    settings, start_s = {"window": block, "steps": plan.steps, **settings}, perf_counter()
    model = fit(values[:split], name, block, seed, **settings)
    seconds = perf_counter() - start_s
    seen, truth = cut(values[split:], block)
    guess = np.array([model.predict(past) for past in seen])
    errors, shown = guess - truth, -(-60 // block)
    return (
        model,
        {
            "map": source,
            "block": block,
            "model": name,
            "variant": "untuned",
            "seed": seed,
            "rmse": float(scores.rms(errors)),
            "seconds": seconds,
            **model.predictor.settings,  # type: ignore[attr-defined]
            "rmse_by_step": scores.rms(errors, axis=0).tolist(),
            "sample": {
                "seen": seen[:shown].tolist(),
                "truth": truth[:shown].tolist(),
                "guess": guess[:shown].tolist(),
            },
        },
    )
