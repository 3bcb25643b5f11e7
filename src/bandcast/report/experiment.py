"""The page on the experiment on NTCN-GRU."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from bandcast import files, simulate
from bandcast.hops.study import chain, claims, plan
from bandcast.hops.study.running import Experiment
from bandcast.report import experiment_figures as figures
from bandcast.report import page

Rows = list[dict[str, str]]

_SEARCHED = {"kernel_size": "Kernel size", "kernels": "Kernels", "dropout": "Dropout", "stacks": "Stacks"}
_ALL = {
    **{name: case[:2] for name, case in figures.COMPARED.items()},
    "ntcn-gru, untuned": ("ntcn-gru", "untuned"),
    "tcn, untuned": ("tcn", "untuned"),
}


def write_experiment(found: Experiment, output: files.PathLike) -> dict[str, Any]:
    """Write what `bandcast.hops.experiment` `found` as one HTML page, to the file `output`.

    Returns the verdicts on the published `claims` and on the `parts`, the chaos `horizon`, and the tables
    `runs` and `chain`.
    """
    published, parts = (
        [claims.judge(found, c) for c in kind] for kind in (claims.PUBLISHED, claims.OF_PARTS)
    )
    limit = claims.horizon(found)
    page.save(
        output,
        "experiment.html",
        figures={
            "rmse": figures.rmse(found),
            "growth": figures.growth(found, limit),
            "chain": figures.chain(found),
            **{f"blocks-{block}": figures.predictions(found, block) for block in found.plan.blocks},
        },
        title="The NTCN-GRU experiment",
        warnings=["This run is far too small to judge anything by."] * (found.plan.hops < plan.Plan().hops),
        found=found,
        limit=limit,
        verdicts=published,
        margin=claims.MARGIN,
        link=chain,
        usual_block=plan.USUAL_BLOCK,
        published=_verdicts(published),
        parts=_verdicts(parts),
        errors=_by_block(found, "rmse", "{:.2g}"),
        times=_by_block(found, "seconds", "{:.1f}"),
        best=_best(found),
        maps=_maps(found),
        links=_links(found),
    )
    return {
        "output": str(output),
        "plan": asdict(found.plan),
        "machine": found.machine,
        "claims": [verdict._asdict() for verdict in published],
        "parts": [verdict._asdict() for verdict in parts],
        "horizon": {**limit._asdict(), "words": limit.words()},
        "runs": found.runs.drop(columns="sample"),
        "chain": found.chain,
    }


def _verdicts(verdicts: list[claims.Verdict]) -> Rows:
    return [
        {
            "Claim": claim,
            "Verdict": words,
            **{f"T = {block}": f"{value:.2f}" for block, value in ratio.items()},
        }
        for claim, words, ratio in verdicts
    ]


def _by_block(found: Experiment, measure: str, style: str) -> Rows:
    means = {
        name: found.select(*case)[measure].groupby("block").agg(figures.geometric_mean)
        for name, case in _ALL.items()
    }
    return [
        {"Model": name, **{f"T = {block}": style.format(value) for block, value in mean.items()}}
        for name, mean in means.items()
    ]


def _best(found: Experiment) -> Rows:
    return [
        {
            "Model": model,
            "T": str(block),
            **{
                heading: ", ".join(f"{value:g}" for value in runs[name])
                for name, heading in _SEARCHED.items()
            },
        }
        for model in plan.TUNED
        for block, runs in found.select(model, "tuned").groupby("block")
    ]


def _maps(found: Experiment) -> Rows:
    def rmse(model: str, source: str) -> float:
        return figures.geometric_mean(found.select(model, "untuned", source).loc[plan.USUAL_BLOCK, "rmse"])

    return [
        {
            "Map": source,
            "Lyapunov exponent": f"{simulate.lyapunov(source):.2f}",
            **{model: f"{rmse(model, source):.2g}" for model in plan.MODELS},
        }
        for source in plan.MAPS
    ]


def _links(found: Experiment) -> Rows:
    return [
        {
            "SNR": "perfect detection" if pd.isna(snr_db) else f"{snr_db:g} dB",
            "Hops found": f"{row['found']:.1%}",
            "False or misplaced": f"{row['wrong']:.1%}",
            "Next hop predicted": f"{row['hits']:.1%}",
        }
        for snr_db, row in found.chain.groupby("snr_db", dropna=False).mean().iterrows()
    ]
