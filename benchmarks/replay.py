"""Collisions of bandcast's access policy beside the simple rules, sensing all channels and a quarter.

python benchmarks/replay.py SHARED, the folder with the scoring rules and the measured logs
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import bandcast
from bandcast import spectrum
from bandcast.advise.access.rules import RULES

shared = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared")
sys.path.insert(0, str(shared / "bench"))
import forecast_protocol  # noqa: E402
import scenes  # noqa: E402


def scene(seed):
    power_db = scenes.band(seed)
    time = np.arange(len(power_db)).astype("datetime64[s]")
    return spectrum.build(power_db, time=time, freq_hz=868e6 + 2e5 * np.arange(power_db.shape[1]))


def real_logs():
    for name, threshold_db in forecast_protocol.THRESHOLD_DB.items():
        log = bandcast.read(shared / "data" / "sweeps" / f"{name}.csv.gz")
        yield name, log, threshold_db
        if log.sizes["freq"] > 1:  # a band with a channel that is never busy tests little
            share = (log[: int(0.7 * len(log))] > threshold_db).mean("time")
            yield f"{name}, busier half", log[:, (share >= share.median()).to_numpy()], threshold_db
    yield "rtl_power-fm-2h", bandcast.read(shared / "data" / "native" / "rtl_power-fm-2h.csv.gz"), None


means = {}
for budget in ("100%", "25%"):
    tables = pd.concat(bandcast.replay(scene(seed), budget, threshold_db=-90) for seed in range(10))
    means[budget] = tables.groupby("policy", sort=False).mean()
    print(f"scenes.band, seeds 0 to 9, sensing {budget}\n{means[budget].round(4).to_string()}\n")
best = means["100%"]["collisions"][list(RULES)].min()
for budget, table in means.items():
    print(f"sensing {budget}: {table['collisions']['bandcast'] / best:.3f} of the best rule's, sensing all")

print("\nlog | sensed | bandcast | best rule | its collisions | difference, 95% interval")
for name, log, threshold_db in real_logs():
    for budget in ("100%", "25%") if log.sizes["freq"] > 1 else ("100%",):
        table = bandcast.replay(log, budget, threshold_db=threshold_db)
        about, collisions = table.attrs, table.set_index("policy")["collisions"]
        print(
            f"{name} | {about['budget']} of {about['channels']} | {collisions['bandcast']:.2%} | "
            f"{about['best_rule']} | {collisions[about['best_rule']]:.2%} | "
            f"{about['extra_low']:+.2%} to {about['extra_high']:+.2%}"
        )
