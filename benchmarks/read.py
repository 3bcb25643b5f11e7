"""Time bandcast.read against pandas.read_csv merely parsing the same log.

    python benchmarks/read.py [MEGABYTES]

Each shape is generated, and read by both in turn in this process; the best of three counts. The last columns
come from fresh processes, so they include the imports, and loading the compiled scanner from its cache.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import bandcast

START = np.datetime64("2025-03-01T00:00:00", "us")
rng = np.random.default_rng(0)


def levels(count, form="{:.2f}", separator=", "):
    """An endless supply of rows of noise."""
    rows = [list(map(form.format, rng.normal(-60, 8, count))) for _ in range(max(50, 200_000 // count))]
    texts = [(separator.join(row), row[-1]) for row in rows]
    while True:
        yield from (texts[index] for index in rng.integers(len(texts), size=10_000))


def stamp(seconds, unit="s"):
    return str(np.datetime_as_string(START + int(seconds * 1e6), unit))


def rtl_power(bins, hops, width_hz):
    noise = levels(bins)
    for sweep in range(10**9):
        when = stamp(10 * sweep).replace("T", ", ")
        for low_hz in range(88_000_000, 88_000_000 + hops * width_hz, width_hz):
            row, last = next(noise)
            yield f"{when}, {low_hz}, {low_hz + width_hz}, {width_hz / bins:.2f}, 384, {row}, {last}\n"


def hackrf_sweep():
    noise = levels(5)
    for index in range(10**9):
        if index % 32 == 0:
            when = stamp(index / 1600, "us").replace("T", ", ")
        low_hz = (index % 1200 // 4 * 20 + (0, 10, 5, 15)[index % 4]) * 10**6
        yield f"{when}, {low_hz}, {low_hz + 5_000_000}, 1000000.00, 20, {next(noise)[0]}\n"


def soapy_power():
    noise = levels(512, "{:.6f}")
    for index in range(10**9):
        low_hz = 88e6 + index % 10 * 2.56e6
        when = stamp(index).replace("T", ", ")
        yield f"{when}, {low_hz}, {low_hz + 2.56e6}, 5000.0, 819200, {next(noise)[0]}\n"


def wide_table(bins):
    yield ",".join(["time", *(str(700_000_000 + 180_000 * column) for column in range(bins))]) + "\n"
    noise = levels(bins, "{:.1f}", ",")
    for sweep in range(10**9):
        yield f"{stamp(sweep, 'ms')}Z,{next(noise)[0]}\n"


SHAPES = {
    "rtl_power, 512 bins a row": lambda: rtl_power(512, 8, 2_500_000),
    "rtl_power, 1 bin a row": lambda: rtl_power(1, 1700, 1_000_000),
    "hackrf_sweep, 5 bins a row": hackrf_sweep,
    "soapy_power, 512 bins a row": soapy_power,
    "wide table, 1,000 bins": lambda: wide_table(1000),
    "wide table, 50 bins": lambda: wide_table(50),
}


def generate(path, lines, size):
    with path.open("w") as file:
        while size > 0:
            size -= file.write(next(lines))


def seconds(call, *args, **options):
    start = time.perf_counter()
    call(*args, **options)
    return time.perf_counter() - start


def fresh(code):
    """Seconds and peak megabytes of a new process, on Linux."""
    code += "; print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    start = time.perf_counter()
    peak_kb = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout
    return f"{time.perf_counter() - start:.2f} s, {int(peak_kb) / 1e3:.0f} MB"


def main(megabytes=150):
    print("| log | pandas | bandcast | ratio | pandas, fresh | bandcast, fresh |\n" + "|---" * 6 + "|")
    with TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for name, lines in SHAPES.items():
            generate(path, lines(), float(megabytes) * 1e6)
            header = 0 if name.startswith("wide") else None
            runs = [
                (seconds(pd.read_csv, path, header=header), seconds(bandcast.read, path)) for _ in range(3)
            ]
            theirs, ours = np.min(runs, axis=0)
            their_process = fresh(f"import pandas; pandas.read_csv({str(path)!r}, header={header})")
            our_process = fresh(f"import bandcast; bandcast.read({str(path)!r})")
            cells = name, f"{theirs:.2f} s", f"{ours:.2f} s", f"{theirs / ours:.1f}x"
            print("|", " | ".join([*cells, their_process, our_process]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
