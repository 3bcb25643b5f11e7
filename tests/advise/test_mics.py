import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bandcast
from bandcast import BandcastError, BandcastWarning
from bandcast.advise.mics import intermod

ALWAYS = slice(None)


def margins(freq_hz):
    """By brute force: the least spacing, and the least distances from 2a - b and from a + b - c."""
    return [
        min((abs(product - f) for product in products for f in freq_hz), default=np.inf)
        for products in [
            [2 * a - b for a, b in permutations(freq_hz, 2)],
            [a + b - c for a, b, c in permutations(freq_hz, 3)],
        ]
    ] + [np.diff(np.sort(freq_hz)).min(initial=np.inf)]


@given(seed=st.integers(0, 999), two=st.integers(0, 4), three=st.integers(0, 2), spacing=st.integers(4, 7))
def test_a_set_keeps_its_margins_and_has_no_room_left(seed, two, three, spacing):
    rng = np.random.default_rng(seed)
    freq_hz, least = (
        np.sort(rng.choice(70, 40, replace=False)).astype(float),
        [max(two, three), three, spacing],
    )
    rules = intermod.Margins(spacing, two, three)
    taken = []
    while (free := rules.admit(freq_hz, np.array(taken))).size and len(taken) < 5:
        fits = [i for i, hz in enumerate(freq_hz) if np.greater_equal(margins([*taken, hz]), least).all()]
        assert free.tolist() == fits
        taken.append(freq_hz[rng.choice(free)])
    assert len(taken) > 1


def test_a_tight_range_is_packed_like_a_golomb_ruler():
    """Six marks with distinct differences need a length of 17, and marks placed in order need 20."""
    freq_hz = np.arange(18.0)
    chosen = intermod.choose(freq_hz, np.zeros(18), np.zeros(0), 7, intermod.Margins(1, 1, 1), seed=0)
    assert (len(chosen), min(margins(freq_hz[chosen]))) == (6, 1)


@pytest.fixture(scope="module")
def trace(scene):
    """470 to 510 MHz, with two TV channels and a stranger's microphone."""
    users = (ALWAYS, slice(160, 480), 25), (ALWAYS, slice(960, 1280), 8), (ALWAYS, slice(796, 804), 35)
    return scene((1, 1600), *users, low_hz=470e6, bin_hz=25e3)


def test_frequencies_from_one_trace(trace, cli):
    bandcast.write(trace, "trace.nc")
    more = "--range=470.1M:508M", "--step=125k", "--in-use=483M,484.3M", "--in-use=505M", "--spacing=500k"
    picks = json.loads(cli("mics", "trace.nc", "-n", 8, "--spares", 2, *more, "--json").out)["channels"]
    freq_hz = np.array([pick["freq_hz"] for pick in picks])
    assert [pick["role"] for pick in picks] == ["main"] * 8 + ["spare"] * 2
    assert ((freq_hz - 470.1e6) % 125e3 == 0).all()
    for low_mhz, high_mhz in [(473.9, 482.1), (493.9, 502.1), (489.8, 490.2), (508, 600)]:
        assert not ((low_mhz * 1e6 < freq_hz) & (freq_hz < high_mhz * 1e6)).any()
    found = margins([*freq_hz, 483e6, 484.3e6, 505e6])
    assert np.greater_equal(found, [100e3, 50e3, 500e3]).all()
    assert min(pick["margin3_hz"] for pick in picks) == found[1]
    assert "One trace shows one moment" in cli("mics", "trace.nc").out


def test_a_shortfall_and_a_clash_are_told_and_nothing_busy_is_handed_out(trace):
    picks = bandcast.microphones(trace, 9, band_hz="472M:480M", in_use_hz=["500M,501M", 502e6])
    assert 0 < len(picks) < 9
    assert (picks.freq_hz <= 473.9e6).all()
    assert ["Only" in picks.attrs["cautions"][0], "already break" in picks.attrs["cautions"][1]] == [True] * 2
    assert bandcast.microphones(trace, band_hz="475M:481M").empty
    assert "misses 50%" in bandcast.microphones(trace, band_hz="490M:530M").attrs["cautions"][0]


def test_a_log_avoids_what_was_on_only_for_a_while_in_any_log(scene):
    here = scene((200, 300), (slice(20, 24), slice(0, 100), 20))
    there = scene((1, 300), (ALWAYS, slice(240, 300), 20), seed=1)
    assert bandcast.microphones([here, there], 2).freq_hz.between(101.1e6, 102.3e6).all()


def test_a_weak_tv_station_in_a_noisy_trace_is_no_floor(scene):
    stations = [(ALWAYS, slice(240 * tv + 12, 240 * tv + 228), 5) for tv in (0, 1, 2, 4, 5, 6, 7)]
    picks = bandcast.microphones(scene((1, 1920), *stations, low_hz=470e6, bin_hz=25e3, averages=1), 6)
    assert (len(picks), picks.freq_hz.between(487.7e6, 494.3e6).all()) == (6, True)


def test_stations_that_fill_the_scan_are_no_floor(scene):
    stations = [(ALWAYS, slice(60 * tv + 3, 60 * tv + 57), 35 - 2 * tv) for tv in range(8)]
    picks = bandcast.microphones(scene((1, 480), *stations, low_hz=470e6, bin_hz=1e5, averages=8), 3)
    assert (len(picks), picks.peak_db.max() < -95) == (3, True)


def test_traces_side_by_side_are_one_moment(trace, tmp_path):
    for name, part in {"low": trace[:, :800], "high": trace[:, 800:]}.items():
        np.savetxt(tmp_path / f"{name}.csv", np.c_[part.freq, part[0]], "%.2f", ",")
    picks = bandcast.microphones(sorted(tmp_path.iterdir()), 6)
    assert (len(picks), picks.peak_db.max() < -96) == (6, True)
    assert "one moment" in picks.attrs["cautions"][0]


def test_wide_bins_are_warned_of(scene):
    with pytest.warns(BandcastWarning, match="wider than a channel"):
        assert len(bandcast.microphones(scene((1, 290), low_hz=470e6, bin_hz=500e3))) == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"step_hz": 0}, "step"),
        ({"step_hz": 25}, "25k"),
        ({"step_hz": "1k", "band_hz": "1M:2G"}, "steps"),
        ({"in_use_hz": "500.1"}, "500.1M"),
        ({"spacing_hz": "400"}, "400k"),
        ({"margin3_hz": 0.05}, "0.05M"),
        ({"guard_hz": 25}, "25k"),
        ({"band_hz": "470:510"}, "470M:510M"),
        ({"count": 500}, "At most"),
        ({"band_hz": "600M:610M"}, "log covers"),
    ],
)
def test_bad_options_name_their_cause(trace, options, cause):
    with pytest.raises(BandcastError, match=cause):
        bandcast.microphones(trace, **options)


def test_the_workbench_export_keeps_every_peak(scene, cli):
    log = scene((20, 1000), (7, 503, 40), low_hz=470e6, bin_hz=3e3)
    log[:, 100:200] = np.nan
    bandcast.write(log, "scan.nc")
    assert "dBm" in cli("convert", "scan.nc", "--format", "wwb", "-o", "raw.csv").err
    Path("gain.csv").write_text("frequency,dB\n470M,10\n")
    assert (
        "dBm" not in cli("convert", "scan.nc", "--format=wwb", "--correction=gain.csv", "-o", "wwb.csv").err
    )
    freq_mhz, level_db = np.loadtxt("wwb.csv", delimiter=",").T
    assert np.diff(freq_mhz).min() == pytest.approx(0.025)
    assert not ((freq_mhz > 470.32) & (freq_mhz < 470.58)).any()
    assert freq_mhz[level_db.argmax()] == 471.5
    assert level_db.max() == pytest.approx(log.max().item() + 10, abs=0.051)


def test_a_wide_clear_scan_gets_twice_the_margins_and_a_word_on_tuning(scene):
    picks = bandcast.microphones(scene((1, 500), low_hz=470e6, bin_hz=2e5), 8)
    assert np.greater_equal(margins(picks.freq_hz), [200e3, 100e3, 800e3]).all()
    assert (len(picks), "--range" in picks.attrs["cautions"][0]) == (8, True)
