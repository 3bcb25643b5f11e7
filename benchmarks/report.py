"""Time and peak memory of `bandcast report`, with empty and with filled caches, and of `bandcast --help`.

    python benchmarks/report.py [LOG...] [--runs 3]

Without logs it simulates a small one, one the size of two hours of the FM band, and one ten times that.
Every run is a new process, so start-up and compilation count. Needs Linux or macOS.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

SIZES = [(200, 100), (720, 2460), (7200, 2460)]
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


def run(*args, cache):
    """Seconds and peak megabytes of one command, with numba's and JAX's caches in `cache`."""
    env = os.environ | dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME"], str(cache))
    with TemporaryFile("w+") as errors:
        start = time.perf_counter()
        command = [sys.executable, "-m", "bandcast", *map(str, args)]
        child = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            errors.seek(0)
            sys.exit(errors.read())
    return seconds, usage.ru_maxrss * MAXRSS_BYTES / 1e6


def simulated(folder):
    for sweeps, bins in SIZES:
        log = folder / f"simulated-{sweeps}x{bins}.csv"
        run("simulate", "band", "-o", log, "--sweeps", sweeps, "--bins", bins, cache=folder / "cache")
        yield log


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("logs", nargs="*", type=Path)
    parser.add_argument("--runs", type=int, default=3, help="warm runs, of which the median counts")
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        help_s = statistics.median(run("--help", cache=folder)[0] for _ in range(9))
        print(f"bandcast --help: {help_s:.2f} s\n")
        print("| log | cold s | cold MB | warm s | warm MB | page MB |\n|---|--:|--:|--:|--:|--:|")
        for number, log in enumerate(options.logs or simulated(folder)):
            page, cache = folder / "report.html", folder / f"cache-{number}"
            cold, *warm = (run("report", log, "-o", page, cache=cache) for _ in range(1 + options.runs))
            warm_s, warm_mb = map(statistics.median, zip(*warm, strict=True))
            print(
                f"| {log.name} | {cold[0]:.1f} | {cold[1]:.0f} | {warm_s:.1f} | {warm_mb:.0f} "
                f"| {page.stat().st_size / 1e6:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
