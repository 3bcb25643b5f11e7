from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bandcast
from bandcast import stft
from bandcast.detect.cells import CellTest
from bandcast.recording import Segment, of_array

RATE_HZ = 1e6


def noise(n, seed=0):
    return (np.random.default_rng(seed).standard_normal(2 * n, np.float32) / np.float32(2**0.5)).view("c8")


def bits(n, baud):
    values = np.random.default_rng(1).integers(2, size=int(n * baud / RATE_HZ) + 1)
    values[[0, -2, -1]] = 1
    return values[(np.arange(n) * baud / RATE_HZ).astype(int)]


def turning(hz):
    return np.exp(2j * np.pi * np.cumsum(hz) / RATE_HZ)


def block(n, bandwidth_hz):
    inside = abs(np.fft.fftfreq(n, 1 / RATE_HZ)) < bandwidth_hz / 2
    return np.fft.ifft(np.fft.fft(noise(n, n)) * inside) / np.sqrt(inside.mean())


def add(samples, start_s, freq_hz, bandwidth_hz, snr_db, wave):
    gain = np.sqrt(10 ** (snr_db / 10) * bandwidth_hz / RATE_HZ)
    samples[round(start_s * RATE_HZ) :][: len(wave)] += gain * wave * turning(np.full(len(wave), freq_hz))
    return samples


def find(samples, **options):
    return bandcast.bursts(samples, rate_hz=RATE_HZ, **options)


N = 40_000
KINDS = {
    "tone": (1e3, np.ones(N)),
    "block": (200e3, block(N, 200e3)),
    "ook": (2e3, bits(N, 2e3)),
    "fsk": (60e3, turning(40e3 * (bits(N, 20e3) - 0.5))),
    "two tones": (100e3, turning(100e3 * (bits(N, 4e3) - 0.5))),
    "psk": (100e3, 2.0 * bits(N, 100e3) - 1),
    "up and down": (200e3, turning(2e5 * abs(np.arange(N) / 2500 % 2 - 1) - 1e5)),
    "chirp": (200e3, turning(np.linspace(-1e5, 1e5, N))),
}


@pytest.mark.parametrize("snr_db", [20, 60])
@pytest.mark.parametrize("kind", KINDS)
def test_a_packet_is_one_burst(kind, snr_db):
    bandwidth_hz, wave = KINDS[kind]
    (burst,) = find(add(noise(200_000), 0.07, 123e3, bandwidth_hz, snr_db, wave)).itertuples()
    assert (burst.start_s, burst.stop_s) == pytest.approx((0.07, 0.11), abs=2e-3)
    assert burst.freq_hz == pytest.approx(123e3, abs=0.2 * bandwidth_hz)


@pytest.mark.parametrize("along", ["frequency", "time", "both"])
@pytest.mark.parametrize("method", ["go", "ca", "so", "os"])
def test_measures_simultaneous_bursts(method, along):
    samples = add(noise(300_000), 0.1, -200e3, 20e3, 25, block(5000, 20e3))
    add(samples, 0.1, 50e3, 20e3, 15, block(5000, 20e3))
    found = find(samples, method=method, along=along, center_hz="100M").sort_values("freq_hz")
    np.testing.assert_allclose(found.freq_hz, [99.8e6, 100.05e6], atol=2e3, rtol=0)
    np.testing.assert_allclose(found.bandwidth_hz, 20e3, rtol=0.2)
    np.testing.assert_allclose(found.snr_db, [25, 15], atol=1.5)


@pytest.mark.parametrize("waveform", ["fsk", "noise", "tone"])
def test_hops_at_10_db_are_on_their_channels(waveform):
    sequence = np.random.default_rng(5).integers(32, size=600)
    shape = {"spacing_hz": 25e3, "bandwidth_hz": 20e3, "dwell_s": 16 / 20e3, "waveform": waveform}
    recording, truth = bandcast.simulate.hopping(sequence, rate_hz=RATE_HZ, channels=32, snr_db=10, **shape)
    found = bandcast.bursts(recording)
    start, stop = truth.start_s.to_numpy()[:, None], truth.stop_s.to_numpy()[:, None]
    shared_s = np.minimum(stop, found.stop_s.to_numpy()) - np.maximum(start, found.start_s.to_numpy())
    right = abs(found.freq_hz.to_numpy()[shared_s.argmax(1)] - truth.freq_hz) < 12.5e3
    assert (right & (shared_s.max(1) > 0)).mean() >= 0.99
    assert len(found) <= len(truth)


def test_hops_to_a_touching_channel_and_back_stay_apart():
    sent = np.tile([0, 1, 0, 4, 5, 4, 7, 3, 2, 3, 6], 10)
    samples, freq_hz, symbols = noise(30_000), 100e3 * (sent - 3.5), np.random.default_rng(2)
    for n, hz in enumerate(freq_hz):
        add(samples, 5e-3 + n * 16e-5, hz, 100e3, 10, (1j ** symbols.integers(4, size=16)).repeat(10))
    found, middle_s = find(samples), 5e-3 + (np.arange(len(sent))[:, None] + 0.5) * 16e-5
    during = (found.start_s.to_numpy() < middle_s) & (found.stop_s.to_numpy() > middle_s)
    assert (during & (abs(found.freq_hz.to_numpy() - freq_hz[:, None]) < 50e3)).any(1).mean() >= 0.95


def test_a_short_fsk_hop_is_not_taken_for_one_of_its_spectral_lines():
    samples, freq_hz, data = noise(150_000), 200e3 * (np.arange(60) * 3 % 4 - 1.5), np.random.default_rng(3)
    for n, hz in enumerate(freq_hz):
        add(samples, 0.01 + n * 2e-3, hz, 100e3, 10, turning(data.choice([-25e3, 25e3], 100).repeat(20)))
    np.testing.assert_allclose(find(samples).freq_hz, freq_hz, atol=15e3, rtol=0)


def test_narrow_hops_close_together():
    samples, freq_hz = noise(1_000_000), 100e3 + 1e3 * np.array([0, 3, 1, 5, 2, 4])
    for n, hz in enumerate(freq_hz):
        add(samples, 0.1 + 0.1 * n, hz, 500, 15, block(100_000 - n, 500))
    np.testing.assert_allclose(find(samples).freq_hz, freq_hz, atol=150, rtol=0)


@pytest.mark.parametrize("kind", ["tone", "fsk", "ook"])
def test_a_clipped_packet_is_one_burst(kind):
    samples = add(noise(200_000), 0.07, 111e3, RATE_HZ, 45, KINDS[kind][1])
    (burst,) = find(samples.view("f4").clip(-60, 60).view("c8")).itertuples()
    assert burst.freq_hz == pytest.approx(111e3, abs=5e3)


@pytest.mark.parametrize("snr_db", [25, 45])
@pytest.mark.parametrize("shift_hz", [20e3, 48e3])
def test_the_lines_of_a_preamble_belong_to_its_packet(shift_hz, snr_db):
    sent = np.r_[np.arange(7000) // 25 % 2, bits(20_000, 40e3)]
    samples = add(noise(200_000), 0.07, 50e3, 80e3, snr_db, turning(shift_hz * (sent - 0.5)))
    (burst,) = find(samples).itertuples()
    assert (burst.start_s, burst.stop_s) == pytest.approx((0.07, 0.097), abs=1e-3)


def test_impulse_noise_makes_no_bursts_and_hides_none():
    n, count = 500_000, 15_000
    clicks = np.zeros(n, complex)
    clicks[np.random.default_rng(0).integers(n, size=count)] = 5 * noise(count, 1)
    samples = noise(n) + clicks + 0.7 * np.roll(clicks, 3)
    (burst,) = find(add(samples, 0.2, 1e5, 100e3, 7, block(20_000, 100e3))).itertuples()
    assert burst.start_s == pytest.approx(0.2, abs=2e-3)


def test_a_weaker_burst_where_a_harmonic_would_be_is_kept():
    samples = add(noise(200_000), 0.07, 100e3, 20e3, 35, block(N, 20e3))
    assert len(find(add(samples, 0.07, -300e3, 20e3, 23, block(N - 1, 20e3)))) == 2


def test_a_burst_at_the_top_of_the_band_leaves_none_at_the_bottom():
    assert len(find(add(noise(200_000), 0.07, 480e3, 40e3, 20, block(N, 40e3)))) == 1


def test_zeros_that_cut_off_a_dc_spike_make_no_burst():
    samples = noise(400_000) + 3
    samples[100_000:200_100] = 0
    assert find(samples).empty


def test_the_receivers_own_faults_are_no_bursts():
    n = 1 << 21
    samples = np.fft.ifft(np.fft.fft(noise(n)) / (1 + (np.fft.fftfreq(n) / 0.42) ** 16))
    samples += 3 + 0.5 * turning(np.full(n, 201e3)) + 0.03 * turning(np.full(n, -77e3))
    assert find(samples).empty
    samples = noise(n)
    samples[300_000:900_000] = 0
    assert find(samples).empty
    assert find(np.zeros(10_000, complex)).empty
    assert find(noise(20)).empty


@settings(max_examples=4)
@given(chunk=st.integers(1000, 1 << 21), threads=st.integers(1, 4))
def test_chunks_and_threads_change_nothing(chunk, threads):
    samples = add(noise(1_300_000), 0.95, 1e5, 20e3, 15, block(200_000, 20e3))  # across the end of a block
    expected = find(samples)
    assert len(expected) == 1
    pd.testing.assert_frame_equal(
        find(samples, chunk_samples=chunk, threads=threads), expected, check_exact=True
    )


def test_retunes_and_real_samples():
    samples = add(noise(400_000), 0.3, 1e5, 20e3, 20, block(9000, 20e3))
    segments = Segment(0, 200_000, 1e8, 0), Segment(200_000, 200_000, 2e8, 5)
    (burst,) = bandcast.bursts(replace(of_array(samples, rate_hz=RATE_HZ), segments=segments)).itertuples()
    assert burst.start_s == pytest.approx(5.1, abs=1e-3)
    assert burst.freq_hz == pytest.approx(200.1e6, abs=2e3)
    (burst,) = bandcast.bursts(replace(of_array(samples.real, rate_hz=RATE_HZ), real=True)).itertuples()
    assert burst.freq_hz == pytest.approx(1e5, abs=2e3)


@pytest.fixture(scope="module")
def noise_frames():
    return stft.power(of_array(noise(128 * 32_769), rate_hz=1), 0, 32_768, 256)


@pytest.mark.parametrize("pool", [(1, 1), (2, 4), (8, 1)])
@pytest.mark.parametrize("along", ["frequency", "time"])
@pytest.mark.parametrize("method", ["go", "ca", "so", "os"])
def test_false_alarm_rate_holds_with_window_and_overlap(noise_frames, method, along, pool):
    pooled = noise_frames.reshape(-1, pool[0], 256 // pool[1], pool[1]).mean((1, 3))
    if along == "time":  # short stretches, so that there are many ends
        pooled = np.hstack(np.split(pooled, len(pooled) // 64))
    hits = CellTest(method, pfa=2e-3).hits(pooled, *pool, along=along)
    ends = (hits if along == "time" else hits.T)[np.r_[:6, -6:0]]
    assert 1 / 1.5 < hits.mean() / 2e-3 < 1.5
    assert 1 / 1.5 < ends.mean() / 2e-3 < 1.5


@pytest.mark.parametrize("option", [{"along": "up"}, {"fft_size": 100}, {"threads": 0}, {"pfa": 2}])
def test_bad_options_are_named(option):
    with pytest.raises(bandcast.BandcastError, match=next(iter(option))):
        find(noise(1000), **option)


def test_measured_recordings(shared):
    folder = shared / "data/iq"
    hops_hz = [hop["offset_hz"] for hop in pd.read_json(folder / "lr-fhss.truth.json").hops]
    np.testing.assert_allclose(bandcast.bursts(folder / "lr-fhss.wav").freq_hz, hops_hz, atol=150, rtol=0)

    found = bandcast.bursts(folder / "nb-iot.sigmf-meta")
    assert len(found) <= 40
    assert (found.stop_s - found.start_s).max() <= 0.15
    for note in pd.read_json(folder / "nb-iot.sigmf-meta", typ="series").annotations:
        start_s, length_s = note["core:sample_start"] / 640e3, note["core:sample_count"] / 640e3
        during = found[(found.start_s < start_s + length_s) & (found.stop_s > start_s)]
        assert during.freq_hz.between(note["core:freq_lower_edge"], note["core:freq_upper_edge"]).any()

    found = bandcast.bursts(folder / "meters_868.95M_1600k.cu8")
    np.testing.assert_allclose(found.start_s[found.snr_db > 15], [0.24, 0.456], atol=0.005)
    np.testing.assert_allclose(found.freq_hz[found.snr_db < 15], 869.64e6, atol=5e3, rtol=0)  # a faint sender
    assert len(bandcast.bursts(folder / "switch.complex16s", rate_hz=1e6)) == 3
