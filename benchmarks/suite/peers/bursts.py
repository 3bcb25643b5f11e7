"""From IQ to bursts and hops with scipy.signal and scipy.ndimage."""

import numpy as np
import pandas as pd
from scipy import ndimage, signal

from suite.inputs.iq import CENTER_HZ, RATE_HZ


def _power(capture, size):
    pairs = np.fromfile(capture.with_suffix(".sigmf-data"), np.uint8).astype(np.float32)
    pairs -= 127.5
    options = {"nperseg": size, "noverlap": 0, "detrend": False, "return_onesided": False}
    return signal.spectrogram(pairs.view(np.complex64), RATE_HZ, "hann", **options)


def spectrum(capture):
    """`scipy.signal.spectrogram`, averaged."""
    power = _power(capture, 1024)[2].T
    return 10 * np.log10(power[: len(power) // 16 * 16].reshape(-1, 16, 1024).mean(1))


def bursts(capture):
    """`scipy.signal.spectrogram`, a threshold and `ndimage.label`."""
    freq_hz, time_s, power = _power(capture, 256)
    freq_hz, power = np.fft.fftshift(freq_hz), np.fft.fftshift(power.T, 1)
    smooth = ndimage.uniform_filter(power, (5, 3))
    noise = np.median(smooth[::16])
    rows = [
        (*time_s[box[0]][[0, -1]], freq_hz[box[1]].mean(), np.ptp(freq_hz[box[1]]), power[box].mean())
        for box in ndimage.find_objects(ndimage.label(smooth > 4 * noise)[0])
        if power[box].size > 30
    ]
    table = pd.DataFrame(rows, columns=["start_s", "stop_s", "freq_hz", "bandwidth_hz", "power"])
    return table.assign(freq_hz=table["freq_hz"] + CENTER_HZ, snr_db=10 * np.log10(table["power"] / noise))


def fast_bursts(fast_capture):
    """`scipy.signal.spectrogram`, a threshold and `ndimage.label`."""
    return bursts(fast_capture)


def bursts_script(capture):
    """`scipy.signal.spectrogram`, a threshold and `ndimage.label`."""
    bursts(capture).to_csv("bursts.csv")
