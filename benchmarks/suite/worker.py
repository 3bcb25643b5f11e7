"""The fresh process in which inputs are made, or one function or peer is timed. The runner starts it."""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from statistics import median
from time import monotonic, process_time

from suite.case import parameters
from suite.inputs import Inputs

REPEAT_FOR_S, LEAST_REPEATS, MOST_REPEATS = 0.2, 7, 200
QUICK_CALL_S = 0.4


def make(inputs: Inputs, names: list[str]) -> dict:
    """Write the files behind these inputs. Returns the paths and counts, which commands take as words."""
    for name in names:
        with suppress(Exception):  # the cases that need it then fail, and say why
            inputs.prepare(name)
    counts = [name for name in names if name.startswith("n_") and name in inputs.makers]
    paths = {name: str(path) for name in names if (path := inputs.path(name))}
    return paths | {name: inputs.get(name) for name in counts}


def timed(job: Callable, inputs: Inputs, started_s: float, cpu: bool, cap_s: float, long_s: float) -> dict:
    """A first call, which is ended after `cap_s`, and then repeats unless it took over `long_s`."""
    # Here, so that a script is not charged for them.
    from suite.clock import peak_mb
    from suite.process import stop_after

    clock = process_time if cpu else monotonic
    given = [inputs.get(name) for name in parameters(job)]

    def once() -> float:
        start_s = clock()
        job(*given)
        return clock() - start_s

    if cap_s:
        stop_after(cap_s, cpu)
    call_s = once()
    cold_s = clock() - (0 if cpu else started_s)
    first_mb = peak_mb()
    stop_after(0, cpu)
    tick_s = clock()
    while clock() == tick_s:  # after a CPU timer, the clock stays coarse until its next tick
        pass
    repeats_s: list[float] = []
    while call_s < long_s and _unsettled(repeats_s):
        repeats_s.append(once())
    warm_s = median(repeats_s or [call_s])
    return {"cold_s": cold_s, "warm_s": warm_s, "repeated": bool(repeats_s), "peak_mb": first_mb}


def _unsettled(repeats_s: list[float]) -> bool:
    """A quick call gets enough repeats that one slow one, such as a late import, is not the median."""
    if len(repeats_s) < LEAST_REPEATS and min(repeats_s, default=0) < QUICK_CALL_S:
        return True
    return sum(repeats_s) < REPEAT_FOR_S and len(repeats_s) < MOST_REPEATS


def main(task: str, what: str, folder: str, size: str, seed: int, **timing) -> dict:
    sys.modules["dask"] = None  # as in a plain install: xarray loads Dask wherever it finds it
    inputs = Inputs(Path(folder), size, seed)
    if task == "make":
        return make(inputs, what.split())
    if task == "function":
        return timed(import_module("suite.cases").ALL[what].job, inputs, **timing)
    module, name = what.split(".")
    peers = import_module(f"suite.peers.{module}")
    if task == "peer":
        inputs.makers = vars(peers) | inputs.makers  # it may ask for its own fitted model
        return timed(getattr(peers, name), inputs, **timing)
    inputs.call(getattr(peers, name))  # a script, which the runner times from outside
    return {}


if __name__ == "__main__":
    print("\n" + json.dumps(main(**json.loads(sys.argv[1]))))
