"""Time a file's burst table beside scipy.signal.spectrogram alone: python benchmarks/bursts.py [seconds]

bandcast starts from a cu8 file at 2 MS/s. scipy is handed the samples as complex64, already in memory.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
from scipy import signal

import bandcast

RATE_HZ = 2e6
SCENES = {  # bandwidth_hz, dwell_s, gap_s, snr_db
    "noise": (25e3, 10e-3, 0, -60),
    "200 kHz packets": (200e3, 5e-3, 95e-3, 20),
    "25 kHz hops": (25e3, 10e-3, 0, 15),
    "500 Hz hops": (500, 0.1, 0, 15),
    "1,250 hops a second": (20e3, 0.8e-3, 0, 10),
}


def write_scene(path, seconds, bandwidth_hz, dwell_s, gap_s, snr_db):
    """Two simulated seconds, over and over."""
    channels = min(int(1.2e6 / bandwidth_hz), 40)
    sequence = np.random.default_rng(0).integers(channels, size=int(2 / (dwell_s + gap_s)))
    shape = {
        "bandwidth_hz": bandwidth_hz,
        "spacing_hz": 1.25 * bandwidth_hz,
        "dwell_s": dwell_s,
        "gap_s": gap_s,
    }
    recording, _ = bandcast.simulate.hopping(
        sequence, rate_hz=RATE_HZ, channels=channels, snr_db=snr_db, **shape
    )
    pairs = recording.samples().view(np.float32)
    stored = np.rint(127.5 + pairs * (120 / abs(pairs).max())).astype(np.uint8)
    np.resize(stored, 2 * int(seconds * RATE_HZ)).tofile(path)


def main(seconds=30):
    print("scene                bursts  bandcast MS/s  scipy MS/s  ratio  without detrending  ratio")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "scene.cu8"
        for name, scene in SCENES.items():
            write_scene(path, float(seconds), *scene)
            samples = bandcast.open_recording(path, rate_hz=RATE_HZ).samples()
            peer = partial(signal.spectrogram, samples, nperseg=1024, noverlap=0, return_onesided=False)
            jobs = partial(bandcast.bursts, path, rate_hz=RATE_HZ), peer, partial(peer, detrend=False)
            found = len(jobs[0]())
            times = np.min([[timeit(job, number=1) for job in jobs] for _ in range(3)], axis=0)
            ours, plain, bare = len(samples) / times / 1e6
            print(f"{name:20} {found:6} {ours:14.0f} {plain:11.0f} {ours / plain:6.1f}", end="")
            print(f" {bare:19.0f} {ours / bare:6.1f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
