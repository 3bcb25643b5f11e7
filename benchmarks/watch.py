"""How soon a sweep is on the live page, and how memory holds up over a million sweeps. Linux only.

python benchmarks/watch.py latency [SWEEPS]    from the write to the log until Chromium has painted it
python benchmarks/watch.py memory [SWEEPS]     the resident size of `bandcast watch -` as sweeps are piped in
"""

import json
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import numpy as np

import bandcast
from bandcast.live import lines

PAINTED = """() => {
    window.painted = {};
    new MutationObserver(() => (painted[document.body.dataset.sweeps] ??= Date.now()))
        .observe(document.body, { attributeFilter: ["data-sweeps"] });
}"""


def start(source, **pipes):
    command = [sys.executable, "-m", "bandcast", "watch", source, "--port", "0"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **pipes)
    return process, re.search(r"http\S+", process.stderr.readline().decode())[0]


def state(url):
    with urlopen(url + "state.json") as answer:
        return json.load(answer)


def mebibytes(process, field):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def latency(n_sweeps=70, n_past=500, step_s=0.5):
    from playwright.sync_api import sync_playwright

    log = bandcast.simulate.band(sweeps=n_past + n_sweeps, revisit_s=step_s, bins=10_000, hops=10, gaps=0)
    log["power_db"][n_past:] += 4 * (np.arange(n_sweeps)[:, None] // 15 % 2)  # each step brings a refit
    sweeps = [
        lines.as_rows(when, log["freq"].to_numpy(), power_db, 30, 10)
        for when, power_db in zip(log["time"].to_numpy(), log["power_db"].to_numpy(), strict=True)
    ]
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder, "scan.csv")
        path.write_bytes(b"".join(sweeps[:n_past]))
        process, url = start(str(path))
        try:
            flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            page.goto(url)
            page.wait_for_selector("#waterfall .annotation", timeout=90_000)
            page.evaluate(PAINTED)
            written_ms, fitting = [], []
            with path.open("ab", buffering=0) as file:
                for sweep in sweeps[n_past:]:
                    fitting.append(state(url)["fitting"])
                    written_ms.append(1e3 * time.time())
                    file.write(sweep)
                    time.sleep(step_s)
            page.wait_for_selector(f"body[data-sweeps='{len(sweeps)}']")
            painted, heard = page.evaluate("painted"), state(url)["sweeps"]
        finally:
            process.terminate()
            process.wait()
    counts, painted_ms = np.array(sorted((int(count), ms) for count, ms in painted.items())).T
    delay_ms = painted_ms[np.searchsorted(counts, n_past + 1 + np.arange(n_sweeps))] - written_ms
    print(f"{heard - n_past} of {n_sweeps} sweeps of 10,000 bins were heard")
    for name, some_ms in [("all", delay_ms), ("during a refit", delay_ms[fitting])]:
        if len(some_ms):
            median, high, most = np.quantile(some_ms, [0.5, 0.95, 1])
            print(f"{name} ({len(some_ms)}): median {median:.0f} ms, 95% {high:.0f} ms, most {most:.0f} ms")


def memory(n_sweeps=1_000_000, block=5000):
    log = bandcast.simulate.band(sweeps=block, revisit_s=1, bins=256, gaps=0)["power_db"]
    tails = [lines.as_rows(log["time"].data[0], log["freq"].data, db, 30)[24:] for db in log.to_numpy()]
    process, url = start("-", stdin=subprocess.PIPE)
    started_s = time.perf_counter()
    try:
        for first in range(0, n_sweeps, block):
            stamps = np.datetime_as_string(np.datetime64("2025-01-01", "s") + first + np.arange(block))
            rows = (
                stamp.replace("T", ", ").encode() + tail for stamp, tail in zip(stamps, tails, strict=True)
            )
            process.stdin.write(b"".join(rows))
            process.stdin.flush()
            urlopen(url + "frame.json").close()  # as an open page would
            if (first + block) % (n_sweeps // 10) == 0:
                while (now := state(url))["sweeps"] < first + block or now["fitting"]:
                    time.sleep(0.05)
                resident = mebibytes(process, "VmRSS")
                print(f"{now['sweeps']:>9,} sweeps, {now['fits']:>3} fits: {resident:.0f} MiB", flush=True)
        print(f"peak {mebibytes(process, 'VmHWM'):.0f} MiB")
        print(f"{n_sweeps / (time.perf_counter() - started_s):,.0f} sweeps of 256 bins a second")
    finally:
        process.terminate()
        process.wait()


{"latency": latency, "memory": memory}[sys.argv[1]](*map(int, sys.argv[2:]))
