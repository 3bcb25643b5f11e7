"""A hopper on 16 channels, 200 hops a second, as an RTL-SDR stores it at 2 MS/s. The usual one lasts 4 s."""

import json

import numpy as np

from suite.inputs import file

RATE_HZ, CENTER_HZ, CHANNELS, SPACING_HZ = 2_000_000, 868_000_000, 16, 100_000
HOPS, SLOT, DWELL, SYMBOL = 80, 10_000, 9_000, 50  # the last three in samples


def n_hops(scale):
    return HOPS * scale


@file("channels.npy")
def channels_npy(path, scale, rng):
    np.save(path, rng.integers(CHANNELS, size=HOPS * scale))


def channels(channels_npy):
    return np.load(channels_npy)


def _offsets_hz(channels):
    return (channels - (CHANNELS - 1) / 2) * SPACING_HZ


def _write(path, channels, rng, slot, dwell):
    """FSK, 17 dB over the noise in its 50 kHz."""
    with path.with_suffix(".sigmf-data").open("wb") as data:
        for offset_hz in _offsets_hz(channels):
            tone_hz = offset_hz + 10e3 * rng.choice([-1, 1], dwell // SYMBOL).repeat(SYMBOL)
            phase = (2 * np.pi * (np.cumsum(tone_hz / RATE_HZ) % 1)).astype(np.float32)
            pairs = rng.standard_normal((slot, 2), np.float32)
            pairs[:dwell] += 1.6 * np.c_[np.cos(phase), np.sin(phase)]
            np.rint(127.5 + 12 * pairs).astype(np.uint8).tofile(data)
    about = {"core:datatype": "cu8", "core:sample_rate": RATE_HZ, "core:version": "1.2.0"}
    tuning = {"core:sample_start": 0, "core:frequency": CENTER_HZ, "core:datetime": "2025-03-01T22:00:00Z"}
    path.write_text(json.dumps({"global": about, "captures": [tuning], "annotations": []}))


@file("hopper.sigmf-meta")
def capture(path, channels, rng):
    _write(path, channels, rng, SLOT, DWELL)


@file("fast.sigmf-meta")
def fast_capture(path, scale, rng):
    """As long, with 1,250 hops a second."""
    _write(path, rng.integers(CHANNELS, size=500 * scale), rng, 1600, 1500)


def burst_table(channels, rng):
    """The bursts in `capture`, with the errors of a detector."""
    import pandas as pd

    start_s = SLOT / RATE_HZ * np.arange(len(channels)) + rng.uniform(0, 5e-5, len(channels))
    found = {"start_s": start_s, "stop_s": start_s + DWELL / RATE_HZ}
    found["freq_hz"] = CENTER_HZ + _offsets_hz(channels) + rng.normal(0, 1e3, len(channels))
    found["bandwidth_hz"], found["snr_db"] = rng.normal([50e3, 17], [2e3, 0.3], (len(channels), 2)).T
    return pd.DataFrame(found)


def recording(capture):
    import bandcast

    return bandcast.open_recording(capture)


def hoppers(burst_table):
    import bandcast

    return bandcast.hops.find(burst_table)
