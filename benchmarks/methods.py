"""Write the table of every method into docs/benchmarks.md: python benchmarks/methods.py [LOG...]

A simulated band is always among the logs, and the methods over space get a simulated city.
Every model has its default settings.
"""

import re
import sys
from pathlib import Path

import numpy as np
import xarray as xr
from inference import hide
from map_axes import City
from suite.clock import timed

import bandcast
from bandcast import registry
from bandcast.forecast.fitting import threshold_for
from bandcast.forecast.horizon import TRAINING_SHARE
from bandcast.forecast.unmeasured.filling import MODELS
from bandcast.learn import scores

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
TABLE = re.compile(r"(?<=<!-- table -->\n).*(?=<!-- end of table -->)", re.DOTALL)
USE_NEIGHBOURS = {"lstm", "lstm-2d", "pretrained", "auto"}
Result = tuple[str, float] | None  # the errors, and the seconds


def forecasts(log: xr.DataArray) -> dict[tuple[str, str, str], Result]:
    train = log[: int(TRAINING_SHARE * len(log))]
    threshold_db, results = threshold_for(train, None, 1e-3), {}
    for name in registry.names():
        model, seconds = timed(bandcast.fit, train, name, threshold_db=threshold_db)
        row = bandcast.backtest(log, model).iloc[0]
        if row.failure:
            sys.exit(f"{name} failed: {row.failure}")
        axes = "time, frequency" if name in USE_NEIGHBOURS else "time"
        errors = f"{row.rmse_db:.2f} / {row.crps_db:.2f} / {row.brier:.3f}"
        results[f"`{name}`", axes, "level, deciles, busy, clear"] = errors, seconds
    return results


def inferences(log: xr.DataArray) -> dict[tuple[str, str, str], Result]:
    (shown, hidden, _), freq_hz = hide(log, 6, "never"), log["freq"].to_numpy()

    def found_db(name: str) -> np.ndarray:
        if name in MODELS:
            return bandcast.infer(shown, name)["power_db"].to_numpy()
        return np.array([np.interp(freq_hz, freq_hz[~hidden], row[~hidden]) for row in shown.to_numpy()])

    results = {}
    for name in ("linear", "mlp", "lstm-2d"):
        axes = "frequency" if name == "linear" else "time, frequency"
        label = (f"`{name}`, inferring", axes, "level, its error, busy")
        label = label if name in MODELS else ("linear interpolation", axes, "level")
        results[label] = None
        if hidden.any():
            filled_db, seconds = timed(found_db, name)
            rmse_db = np.sqrt(scores.mean((filled_db - log.to_numpy())[:, hidden] ** 2))
            results[label] = f"{rmse_db:.2f}", seconds
    return results


def maps() -> dict[tuple[str, str, str], Result]:
    city, results = City(7), {}
    for name in registry.names(kind="maps"):
        model, seconds = timed(city.fit, name)
        errors = f"{city.scores(model, ahead=False)['rmse_db']:.2f} / {city.scores(model)['rmse_db']:.2f}"
        axes = (
            "time, frequency, space" if "3d" in name else "space" if name in ("idw", "mlp") else "time, space"
        )
        results[f"`{name}`, mapping", axes, "level, its error, busy"] = errors, seconds
    return results


if __name__ == "__main__":
    logs = {Path(path).name.split(".")[0]: bandcast.read(path) for path in sys.argv[1:]}
    logs["simulated"] = bandcast.simulate.band(seed=7, bins=120, users=8)["power_db"]
    columns = [forecasts(log) | inferences(log) for log in logs.values()] + [maps()]
    headings = [f"{name} ({len(log):,} × {log.sizes['freq']:,})" for name, log in logs.items()]
    rows = [
        ["method", "axes", "outputs", *headings, "simulated city", "training (s)"],
        ["---"] * (len(logs) + 5),
    ]
    for label in columns[0] | columns[-1]:
        results = [column.get(label) for column in columns]
        seconds = np.median([result[1] for result in results if result])
        rows.append([*label, *(result[0] if result else "–" for result in results), f"{seconds:.2f}"])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    PAGE.write_text(TABLE.sub(lambda _: table, PAGE.read_text("utf-8")), "utf-8")
    print(table)
