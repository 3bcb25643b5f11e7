"""Run every job of the experiment, and gather what they measure."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Self

import pandas as pd

from bandcast import progress
from bandcast.errors import check_count
from bandcast.hops.study import blocks, chain
from bandcast.hops.study.blocks import Row
from bandcast.hops.study.plan import MAPS, MODELS, QUICK, TUNED, USUAL_BLOCK, Plan

Job = Callable[[], list[Row]]


@dataclass(frozen=True, eq=False)
class Experiment:
    """`runs` has a row for each map, block, model, variant and seed; `chain` one for each SNR and seed."""

    plan: Plan
    runs: pd.DataFrame
    chain: pd.DataFrame
    machine: str

    @classmethod
    def of(cls, plan: Plan, rows: list[Row], machine: str) -> Self:
        runs = pd.DataFrame([row for row in rows if "model" in row])
        links = pd.DataFrame([row for row in rows if "snr_db" in row])
        return cls(
            plan,
            runs.sort_values(["map", "block", "model", "variant", "seed"], ignore_index=True),
            links.sort_values(["snr_db", "seed"], ignore_index=True),
            machine,
        )

    def select(self, model: str, variant: str, source: str = "logistic") -> pd.DataFrame:
        """One model's runs on one map, indexed by block and seed."""
        runs = self.runs
        chosen = (runs["model"] == model) & (runs["variant"] == variant) & (runs["map"] == source)
        return runs[chosen].set_index(["block", "seed"])


def experiment(
    *, quick: bool = False, seeds: int | None = None, trials: int | None = None, workers: int = 1
) -> Experiment:
    """Rerun the experiment on NTCN-GRU. `bandcast.report.write_experiment` makes a page of the result.

    `seeds` is the runs of each model (3), and `trials` the length of each Bayesian search (10). That takes
    about half an hour of processor time; `quick` only shows that everything runs. More than one of `workers`
    starts processes, so a script then needs `if __name__ == "__main__":`.
    Returns an `Experiment`, whose `runs` and `chain` are DataFrames.
    """
    import jax

    check_count("workers", workers)
    plan = QUICK if quick else Plan()
    plan = replace(
        plan, seeds=plan.seeds if seeds is None else seeds, trials=plan.trials if trials is None else trials
    )
    work, rows = jobs(plan), []
    with progress.task("Running the experiment", len(work)) as advance:
        for done in finished(work, workers):
            rows += done
            advance()
    return Experiment.of(plan, rows, f"{jax.devices()[0].device_kind}, {workers} at a time")


def jobs(plan: Plan) -> list[Job]:
    """The longest come first, so that workers finish together."""
    seeds, lengths = range(plan.seeds), sorted(plan.blocks, reverse=True)
    cases = [*product(MAPS[:1], lengths), *product(MAPS[1:], [USUAL_BLOCK])]
    return [
        *(partial(blocks.tuned, plan, name, T, seed) for T, name, seed in product(lengths, TUNED, seeds)),
        *(partial(chain.run, plan, snr_db, seed) for snr_db, seed in product([None, *plan.snrs_db], seeds)),
        *(
            partial(blocks.untuned, plan, name, source, T, seed)
            for (source, T), name, seed in product(cases, MODELS, seeds)
        ),
    ]


def finished(work: list[Job], workers: int) -> Iterator[list[Row]]:
    if workers == 1:
        yield from (job() for job in work)
        return
    # JAX runs threads, which a fork would lose.
    pool = ProcessPoolExecutor(min(workers, len(work)), multiprocessing.get_context("spawn"), _share_machine)
    try:
        yield from (future.result() for future in as_completed([pool.submit(job) for job in work]))
    finally:
        pool.shutdown(cancel_futures=True)


def _share_machine() -> None:
    """JAX would otherwise take every core, and most of a GPU's memory, in each worker."""
    os.environ.setdefault("NPROC", "1")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
