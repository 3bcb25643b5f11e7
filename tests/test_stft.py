from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from bandcast import BandcastError, stft
from bandcast.recording import of_array


def noise(n):
    return np.random.default_rng(n).standard_normal(2 * n, np.float32).view(np.complex64)


def reference(samples, size):
    options = {"detrend": False, "return_onesided": False, "scaling": "spectrum"}
    power = signal.spectrogram(samples.astype(complex), 1, "hann", size, size // 2, **options)[2]
    return np.fft.fftshift(power.T, 1)


@pytest.mark.parametrize("size", [1 << n for n in range(3, 17)])
def test_matches_scipy_at_every_size(size):
    samples = noise(6 * size + 3)
    power = stft.power(of_array(samples, rate_hz=1), 3, 11, size)
    np.testing.assert_allclose(power, reference(samples[3:], size), rtol=1e-4, atol=1e-5 / size)


@given(count=st.integers(0, 40), chunk=st.integers(1, 2000))
def test_a_frame_does_not_depend_on_its_chunk_or_lane(count, chunk):
    recording = of_array(noise(3000), rate_hz=1)
    part = stft.power(recording, 3 * 32, count, 64, chunk_samples=chunk)
    np.testing.assert_array_equal(part, stft.power(recording, 0, 50, 64)[3 : 3 + count])


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f8"])
def test_stored_values_are_scaled_like_samples(dtype):
    top = np.iinfo(dtype).max if dtype != "f8" else 100
    stored = np.random.default_rng(0).integers(0 if dtype[0] == "u" else -top, top, (500, 2)).astype(dtype)
    recording = of_array(noise(500), rate_hz=1)
    recording = replace(
        recording, fetch=lambda first, n: stored[first : first + n], zero=top / 4, scale=1 / top
    )
    expected = reference(recording.samples(), 32)
    np.testing.assert_allclose(stft.power(recording, 0, len(expected), 32), expected, rtol=1e-3, atol=1e-7)


def test_a_full_scale_tone_is_one_and_lost_samples_are_zero():
    samples = np.exp(2j * np.pi * np.arange(640) / 8)
    samples[[100, 101]] = np.nan, np.inf
    power = stft.power(of_array(samples, rate_hz=64), 0, 19, 64)
    assert stft.offsets_hz(64, 64)[power[0].argmax()] == 8
    assert power[0].max() == pytest.approx(1)
    np.testing.assert_allclose(power, reference(np.where(np.isfinite(samples), samples, 0), 64), atol=1e-5)
    recording = of_array(samples, rate_hz=64)
    plain = next(stft.averaged(recording, recording.segments[0], 64, 1, compiled=False))
    np.testing.assert_allclose(plain, power, atol=1e-5)


@pytest.mark.parametrize(("averages", "compiled"), [(1, True), (7, True), (300, True), (7, False)])
def test_averages(averages, compiled):
    recording = of_array(noise(1_300_000), rate_hz=1)
    frames = reference(recording.samples(), 4096)
    expected = frames[: len(frames) // averages * averages].reshape(-1, averages, 4096).mean(1)
    means = np.concatenate(
        list(stft.averaged(recording, recording.segments[0], 4096, averages, compiled=compiled))
    )
    np.testing.assert_allclose(means, expected, rtol=1e-3, atol=1e-8)


def test_refuses_frames_that_it_cannot_make():
    recording = of_array(noise(100), rate_hz=1)
    with pytest.raises(BandcastError, match="power of two"):
        stft.power(recording, 0, 1, 48)
    with pytest.raises(IndexError):
        stft.power(recording, 0, 6, 32)
