"""CPU time and peak memory of the commands that stream, on logs of any size.

    python benchmarks/size.py [GIGABYTES] [long|wide] [FOLDER]

It writes an rtl_power log of that size in FOLDER, runs each command in a process of its own, and deletes
everything. That needs about twice the size in free space. The log holds one burst, in a single sweep, and the
script checks that the commands list it.
"""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from suite import process
from suite.table import cells, heading

SHAPES = {"long": (4, 256), "wide": (512, 2048)}  # hops, and bins in each
LOW_HZ, HOP_HZ, KINDS = 100_000_000, 2_048_000, 509
START = np.datetime64("2025-03-01T00:00:00")


def rows(rng, bins, lifted_db, count):
    """The levels of rows of averaged noise, as rtl_power writes them."""
    levels = 10 * np.log10(rng.gamma(16, 1 / 16, (count, bins)) + 10 ** (lifted_db / 10)) - 60
    return [", ".join(map("{:.2f}".format, [*row, row[-1]])).encode() + b"\n" for row in levels.tolist()]


def write(path, size_bytes, hops, bins):
    """Each hop has a carrier and a signal that comes and goes. Returns the burst's time and frequency."""
    rng, lifted_db = np.random.default_rng(0), np.full((3, bins), -99.0)
    lifted_db[:, bins // 8 : bins // 8 + 6], lifted_db[1, bins // 2 : bins // 2 + 12] = 25, 15
    lifted_db[2, 3 * bins // 4 : 3 * bins // 4 + 3] = 40
    kinds = [
        rows(rng, bins, lifted, count) for lifted, count in zip(lifted_db, (KINDS, KINDS, 1), strict=True)
    ]
    lows_hz = range(LOW_HZ, LOW_HZ + hops * HOP_HZ, HOP_HZ)
    heads = [f"{low}, {low + HOP_HZ}, {HOP_HZ / bins:.2f}, 16, ".encode() for low in lows_hz]
    n_sweeps = int(size_bytes / hops / (len(kinds[0][0]) + len(heads[0]) + 22))
    on = np.cumsum(rng.random((n_sweeps, hops)) < 0.05, axis=0, dtype=np.uint8) % 2
    on[burst := n_sweeps // 3, 1] = 2
    picks = rng.integers(KINDS, size=on.shape, dtype=np.int16) * (on < 2)
    stamps = np.datetime_as_string(START + np.arange(n_sweeps) * 2)
    with path.open("wb", 2**22) as file:
        for stamp, states, own in zip(stamps, on, picks, strict=True):
            when = stamp.replace("T", ", ").encode() + b", "
            for head, state, pick in zip(heads, states.tolist(), own.tolist(), strict=True):
                file.writelines((when, head, kinds[state][pick]))
    print(f"{n_sweeps:,} sweeps of {hops * bins:,} bins, {path.stat().st_size / 1e9:.1f} GB")
    return str(stamps[burst]), LOW_HZ + 1.75 * HOP_HZ


def run(label, *args):
    done = process.python("-m", "bandcast", *args)
    if done.failure:
        sys.exit(f"{label}: {done.failure}")
    print(cells(label, f"{done.cpu_s:.0f}", f"{done.wall_s:.0f}", f"{done.peak_mb:,.0f}"), flush=True)
    return json.loads(done.stdout) if done.stdout else None


def main(gigabytes="1", shape="long", folder=None):
    with TemporaryDirectory(dir=folder) as scratch:
        log, store = Path(scratch, "scan.csv"), Path(scratch, "scan.zarr")
        # In a process of its own, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            when, freq_hz = pool.submit(write, log, float(gigabytes) * 1e9, *SHAPES[shape]).result()
        print(heading("command", "CPU s", "wall s", "peak MB"), flush=True)
        for command, *options in [("report", "-o", Path(scratch, "report.html")), ("occupancy",)]:
            found = run(command, command, log, "--json", *options)["signals"]
            bursts = [one for one in found if abs(one["freq_hz"] - freq_hz) < 2e4]
            assert [(one["first_seen"], one["last_seen"]) for one in bursts] == [(when, when)], bursts
        run("convert to Zarr", "convert", log, "-o", store)
        run("info", "info", log, "--json")
        run("info on the last minute of the store", "info", store, "--start", "-1min", "--json")


if __name__ == "__main__":
    main(*sys.argv[1:])
