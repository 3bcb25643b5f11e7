import numpy as np
import pytest

import bandcast
from bandcast import spectrum

START = np.datetime64("2024-01-01", "ns")


def scene(shape, *users, averages=30, seconds=None, seed=0):
    """Noise at -100 dB in 1 kHz bins numbered from 0 Hz, plus users of (sweeps, bins, SNR in dB)."""
    power = np.ones(shape)
    for sweeps, bins, snr_db in users:
        power[sweeps, bins] += 10 ** (np.asarray(snr_db) / 10)
    power *= np.random.default_rng(seed).gamma(averages, 1 / averages, shape)
    seconds = np.arange(shape[0]) if seconds is None else seconds
    time = START + seconds * np.timedelta64(1, "s")
    return spectrum.build(10 * np.log10(power) - 100, time=time, freq_hz=1e3 * np.arange(shape[1]))


def cycle(n, on, off, phase=0):
    return (np.arange(n) + phase) % (on + off) < on


def extents(found):
    """The first bin of each signal, and the one after its last."""
    edges = np.c_[found.freq_hz - found.bandwidth_hz / 2, found.freq_hz + found.bandwidth_hz / 2]
    return sorted(map(tuple, np.round(edges / 1e3 + 0.5).astype(int).tolist()))


@pytest.mark.parametrize("averages", [1, 10, 1000])
@pytest.mark.parametrize("shape", [(1, 5000), (30, 3000), (600, 600), (10_000, 30)])
def test_noise_lists_almost_nothing(shape, averages):
    assert len(bandcast.signals(scene(shape, averages=averages))) <= 1


@pytest.mark.parametrize(("averages", "snr_db"), [(1, 25), (10, 12), (1000, 5)])
def test_a_keyed_signal_is_measured(averages, snr_db):
    on = cycle(2000, 10, 30, phase=20)
    (row,) = bandcast.signals(scene((2000, 100), (on, slice(40, 50), snr_db), averages=averages)).itertuples()
    assert (row.freq_hz, row.bandwidth_hz, row.on_s, row.off_s) == (44.5e3, 10e3, 10, 30)
    assert row.duty == pytest.approx(0.25, abs=0.005)
    assert (row.first_seen, row.last_seen) == (
        START + np.timedelta64(20, "s"),
        START + np.timedelta64(1989, "s"),
    )
    assert row.snr_db == pytest.approx(snr_db, abs=3)


def test_false_alarms_do_not_stretch_a_narrow_signal():
    (row,) = bandcast.signals(scene((10_000, 20), (slice(5000, 5300), 7, 20))).itertuples()
    assert (row.first_seen, row.on_s) == (START + np.timedelta64(5000, "s"), 300)


def test_a_station_with_breathing_skirts_is_one_signal():
    width = np.random.default_rng(0).uniform(4, 9, (500, 1))
    snr_db = 35 - 4.3 * ((np.arange(300) - 150) / width) ** 2
    (row,) = bandcast.signals(scene((500, 300), (slice(None), slice(None), snr_db))).itertuples()
    assert row.freq_hz == pytest.approx(150e3, abs=1e3)
    assert row.duty == 1


@pytest.mark.parametrize("second", [cycle(900, 7, 12), np.ones(900, bool), ~cycle(900, 10, 20)])
def test_neighbours_with_different_schedules_stay_apart(second):
    log = scene((900, 100), (cycle(900, 10, 20), slice(30, 40), 20), (second, slice(40, 46), 25))
    assert extents(bandcast.signals(log)) == [(30, 40), (40, 46)]


def test_a_band_full_of_independent_users():
    on = np.random.default_rng(0).random((3000, 16)) < 0.5
    log = scene(on.shape, *[(on[:, user], user, 25) for user in range(16)])
    assert extents(bandcast.signals(log)) == [(user, user + 1) for user in range(16)]


@pytest.mark.parametrize("wide", [(0, 200), (20, 100)])
def test_wide_bursts_neither_swallow_nor_split_the_others(wide):
    bursts = np.random.default_rng(0).random(1500) < 0.08
    users = [(cycle(1500, 20, 30), slice(40, 50), 20), (slice(None), slice(70, 75), 30)]
    found = bandcast.signals(scene((1500, 200), (bursts, slice(*wide), 15), *users))
    assert extents(found) == [wide, (40, 50), (70, 75)]
    keyed = found[found.freq_hz == 44.5e3].iloc[0]
    assert (keyed.duty, keyed.on_s, keyed.off_s) == pytest.approx((0.4, 20, 30), rel=0.05)
    assert found.duty[found.bandwidth_hz.idxmax()] == pytest.approx(bursts.mean(), abs=0.005)


@pytest.mark.parametrize("bins", [(50, 51), (50, 58), (0, 300)])
def test_one_strong_short_burst_is_listed(bins):
    found = bandcast.signals(scene((3000, 300), (1234, slice(*bins), 20)))
    assert extents(found) == [bins]
    assert found.first_seen[0] == found.last_seen[0] == START + np.timedelta64(1234, "s")


def test_gaps_are_neither_on_nor_off_time():
    seconds = np.arange(400) + 10_000 * (np.arange(400) // 35)
    log = scene((400, 50), (cycle(400, 10, 10), slice(20, 25), 20), seconds=seconds)
    log[100:160] = np.nan
    (row,) = bandcast.signals(log).itertuples()
    assert (row.on_s, row.off_s, row.duty) == pytest.approx((10, 10, 0.5))


def test_a_single_sweep_and_a_band():
    log = scene((1, 1000), (0, slice(100, 140), 15), (0, 600, 20))
    assert extents(bandcast.signals(log)) == [(100, 140), (600, 601)]
    assert extents(bandcast.signals(log, band_hz="130k:500k")) == [(100, 140)]


def test_fm_stations_are_listed_once(shared):
    found = bandcast.signals(bandcast.read(shared / "data/native/rtl_power-fm-2h.csv.gz"))
    for station_hz in [90.4e6, 91.2e6, 93.5e6, 100.7e6, 101.7e6, 102.5e6]:
        (row,) = found[abs(found.freq_hz - station_hz) < 150e3].itertuples()
        assert row.freq_hz == pytest.approx(station_hz, abs=15e3)
        assert row.duty == 1


@pytest.mark.parametrize("seed", range(2))
def test_every_emitter_of_a_simulated_band_is_listed_once(seed):
    truth = bandcast.simulate.band(seed)
    found, duty = bandcast.signals(truth), truth.busy.mean("time")
    emitters = found[found.bandwidth_hz < 1e6]
    assert (len(emitters), len(found)) == (18, 19)  # and the wide bursts
    np.testing.assert_allclose(
        emitters.duty, duty.sel(freq=emitters.freq_hz.to_numpy(), method="nearest"), atol=0.01
    )


@pytest.mark.parametrize("skipped", range(4))
def test_a_narrow_signal_does_not_swallow_skirt_after_skirt(shared, skipped):
    """Control channels mark the edges of an LTE uplink. The data between them is no skirt of theirs."""
    found = bandcast.signals(bandcast.read(shared / "data/sweeps/lte-uplink-709mhz.csv.gz")[skipped:])
    parts = found[found.bandwidth_hz < 8e6]  # without the bursts that fill the channel
    for data_hz in [706.7e6, 707.7e6, 711e6]:
        assert (abs(parts.freq_hz - data_hz) <= parts.bandwidth_hz / 2).any()
