import json
from pathlib import Path

import numpy as np
import pytest

import bandcast
from bandcast import BandcastError, BandcastWarning

ALWAYS = slice(None)


def flagged(log, kind):
    return bandcast.flags(log).query("kind == @kind")


def test_the_comb_of_the_wide_log(shared):
    teeth = flagged(bandcast.read(shared / "data/native/rtl_power-wide.csv.gz"), "spur")
    assert len(teeth) > 25
    assert teeth.spacing_hz.to_numpy() == pytest.approx(14.4e6, rel=1e-3)


def test_the_gain_steps_of_the_radar_log_and_not_its_radar(shared):
    steps = flagged(bandcast.read(shared / "data/sweeps/radar-3500mhz.csv.gz"), "gain step")
    assert steps.sweep.tolist() == [0, 225, 248]


@pytest.mark.parametrize("averages", [1, 30, 3000])
def test_an_ordinary_band_has_no_flags(averages):
    for seed in range(2):
        log = bandcast.simulate.band(
            seed, sweeps=300, averages=averages, bursts=0, carriers=8, snr_db=(10, 50)
        )
        assert bandcast.flags(log).empty


def test_a_clocks_comb_is_found_among_other_lines_and_a_channel_raster_is_not(scene):
    strays = np.random.default_rng(0).choice(3000, 30)
    teeth = (np.arange(11, 30) * 12e6 - 100e6) // 1e5
    teeth = np.delete(teeth, [3, 9]).astype(int)
    found = flagged(scene((10, 3000), (ALWAYS, teeth, 9), (ALWAYS, strays, 12), bin_hz=1e5), "spur")
    assert found.spacing_hz.to_numpy() == pytest.approx(12e6, rel=1e-3)
    assert len(set(teeth) - set((found.freq_hz - 100e6) // 1e5)) <= 1  # a stray may stand beside one
    assert flagged(scene((10, 3000), (ALWAYS, strays, 12), bin_hz=1e5), "spur").empty
    assert flagged(scene((10, 3000), (ALWAYS, slice(500, 900, 20), 12)), "spur").empty


def test_a_line_on_an_rtl_clock_harmonic(scene):
    log = scene((10, 300), (ALWAYS, [100, 170], 10), low_hz=863e6).assign_attrs(format="rtl_power")
    assert flagged(log, "spur").freq_hz.tolist() == [864.005e6]


@pytest.mark.parametrize("averages", [1, 30])
def test_gain_steps_brief_and_lasting(scene, averages):
    log = scene(
        (300, 400), (ALWAYS, slice(50, 60), 45), (slice(0, None, 3), slice(200, 220), 50), averages=averages
    )
    log[40] += 12
    log[90:93] -= 8
    log[200:] += 6
    found = bandcast.flags(log)
    assert found[["kind", "sweep", "sweeps"]].values.tolist() == [
        ["gain step", *when] for when in [(40, 1), (90, 3), (200, 100)]
    ]
    assert found.size_db.tolist() == pytest.approx([12, -8, 6], abs=1.5)


@pytest.mark.parametrize("seed", [56, 71])
def test_a_gain_step_makes_no_overload_of_the_strong_signals_in_a_noisy_log(seed):
    log = bandcast.simulate.band(seed, sweeps=400, averages=1, carriers=8, snr_db=(10, 50), bursts=0)[
        "power_db"
    ].copy()
    log[100] += 10
    log[250:] -= 7
    assert bandcast.flags(log)[["kind", "sweep"]].values.tolist() == [["gain step", 100], ["gain step", 250]]


def test_a_flat_burst_that_spares_a_few_bins_is_no_gain_step(scene):
    assert bandcast.flags(scene((200, 400), (80, slice(8, None), 15))).empty
    assert flagged(scene((200, 400), (80, ALWAYS, 15)), "gain step").sweep.tolist() == [80]


def test_products_of_two_strong_signals_are_overload_unless_a_raster_explains_them(scene):
    def lines(*levels):
        return scene((20, 1000), *((ALWAYS, slice(at - 2, at + 3), snr_db) for at, snr_db in levels))

    strong = (400, 55), (470, 51), (800, 20)
    found = flagged(lines(*strong, (330, 16), (540, 12)), "overload")
    assert found.freq_hz.tolist() == pytest.approx([103.3e6, 105.4e6], abs=3e4)
    raster = [(at, 14) for at in range(50, 1000, 70) if at not in (400, 470)]
    for others in [[(330, 16)], [(330, 16), (555, 12)], [(330, 10), (540, 25)], raster]:
        assert flagged(lines(*strong[:2], *others), "overload").empty


@pytest.mark.parametrize(("moved", "by_db"), [(ALWAYS, 8), (ALWAYS, -6), (slice(100, 200), 8)])
def test_overload_moves_the_floor_with_a_strong_signal(scene, moved, by_db):
    log = scene((200, 400), (slice(50, 60), slice(150, 155), 55), hop=np.arange(400) // 100)
    assert bandcast.flags(log).empty
    log[50:60, moved] += by_db
    found = bandcast.flags(log)
    assert found[["kind", "sweep", "sweeps"]].values.tolist() == [["overload", 50, 10]]
    assert 101.5e6 < found.freq_hz[0] < 101.55e6


def test_overload_that_builds_slowly(scene):
    swell = np.exp(-(((np.arange(600) - 300) / 40) ** 2))
    log = scene((600, 200)) + (6 * swell[:, None]).astype(np.float32)
    log[:, 100:104] += 55 * swell[:, None] ** 0.3
    (found,) = bandcast.flags(log).itertuples()
    assert (found.kind, found.sweep + found.sweeps / 2) == ("overload", pytest.approx(300, abs=10))


def test_overload_at_a_ceiling_or_in_one_trace(scene, cli):
    log = scene((100, 400), (slice(20, 30), slice(150, 160), 60)).clip(max=-50)
    assert flagged(log, "overload")[["evidence", "sweep"]].values.tolist() == [["ceiling", 20]]
    trace = scene((1, 800), (ALWAYS, slice(300, 400), 10), (ALWAYS, 350, 60), hop=np.arange(800) // 100)
    assert flagged(trace, "overload").freq_hz.tolist() == [103.505e6]
    bandcast.write(log[:30], "scan.nc")
    assert "Suspected overload" in cli("occupancy", "scan.nc").out
    assert "ceiling" in cli("occupancy", "scan.nc", "--by", "flag").out
    cli("report", "scan.nc", "--model", "markov")
    assert "Suspected overload" in Path("scan-report.html").read_text()


def test_a_baselines_lines_are_no_signals_unless_the_log_rises_above_them(scene, cli):
    spurs = ALWAYS, [30, 31, 100, 170], 12
    bandcast.write(scene((20, 200), spurs, seed=1), "terminated.nc")
    bandcast.write(scene((100, 200), spurs, (ALWAYS, 60, 12), (slice(50), 100, 25)), "scan.nc")
    assert len(json.loads(cli("occupancy", "scan.nc", "--json").out)["signals"]) == 4
    data = json.loads(cli("occupancy", "scan.nc", "--baseline", "terminated.nc", "--json").out)
    assert [(signal["freq_hz"], signal["duty"]) for signal in data["signals"]] == [
        (100.605e6, 1),
        (101.005e6, 0.5),
    ]
    assert [flag["evidence"] for flag in data["flags"]] == ["baseline"] * 3
    log = bandcast.correct(bandcast.read("scan.nc"), baseline="terminated.nc")
    assert bandcast.fit(log, "markov").p_clear(log)[170] > 0.9
    pick = bandcast.recommend(log, "10k", band_hz="101.7M:101.71M", model="markov")
    assert "deafer" in pick.reason[0]


def test_a_fixed_threshold_steps_over_a_baselines_lines_but_promises_nothing_under_them(scene):
    spur = ALWAYS, 30, 20
    log = scene((100, 200), spur, (ALWAYS, 60, 20), (slice(25), 30, 35))
    log = bandcast.correct(log, {"100M": 10}, baseline=scene((20, 200), spur, seed=1))
    assert bandcast.fit(log, "climatology", threshold_db=-80).threshold_db[[30, 60]] == pytest.approx(
        [-64, -80], abs=1
    )
    assert bandcast.occupancy(log, threshold_db=-80).occupancy[[30, 60]].tolist() == [0.25, 1]
    assert bandcast.signals(log, threshold_db=-80).duty.tolist() == [0.25, 1]
    rule = {"band_hz": "100.3M:100.31M", "threshold_db": -80, "model": "markov"}
    assert bandcast.recommend(log[25:], "10k", **rule).p_clear[0] > 0.9
    assert bandcast.recommend(log[25:], "10k", sure=0.5, **rule).empty


def test_a_baseline_that_would_hide_signals_is_refused(scene):
    log = scene((20, 200))
    for baseline, cause in [(log + 10, "same gain"), (scene((5, 200), low_hz=1e9), "covers none")]:
        with pytest.raises(BandcastError, match=cause):
            bandcast.correct(log, baseline=baseline)


@pytest.mark.parametrize("clipped", [False, True])
def test_a_correction_moves_levels_and_thresholds_but_makes_no_signal(scene, tmp_path, clipped):
    log = scene((100, 200), (ALWAYS, slice(20, 30), 15))
    log = log.round().clip(min=-100) if clipped else log
    table = tmp_path / "antenna.csv"
    table.write_text("Frequency (MHz);dB\n100;0\n101;0\n101,1;12,5\n101,2;0\n102;8\n")
    corrected = bandcast.correct(log, table)
    added_db = np.interp(log.freq, [101e6, 101.1e6, 101.2e6, 102e6], [0, 12.5, 0, 8])
    assert (corrected - log).values[7] == pytest.approx(added_db, abs=1e-4)
    assert (bandcast.busy(corrected) != bandcast.busy(log)).mean() < 1e-3
    assert bandcast.occupancy(corrected, threshold_db=-92).occupancy[110] == 1


def test_a_correction_for_other_frequencies(scene):
    log = scene((2, 200))
    with pytest.warns(BandcastWarning, match="nearest value"):
        bandcast.correct(log, {"100M": 1, "101M": 2})
    with pytest.raises(BandcastError, match="no part of the log"):
        bandcast.correct(log, {"1G": 1, "2G": 2})


@pytest.mark.parametrize(("gain_db", "bins"), [(0, 1), (12, 1), (0, 2)])
def test_compare(scene, gain_db, bins):
    def at(first, stop=None):
        return slice(first, stop or first + 10)

    cycle = np.arange(400) % 10
    same = (ALWAYS, at(20), 20), (cycle < 3, at(60), 20)
    a = scene(
        (400, 600),
        *same,
        (ALWAYS, at(100), 20),
        (ALWAYS, at(180), 15),
        (cycle < 1, at(220), 20),
        (ALWAYS, at(260), 20),
        (ALWAYS, at(560), 20),
    )
    b = scene(
        (400, 500),
        *same,
        (cycle < 5, at(140), 20),
        (ALWAYS, at(180), 25),
        (cycle < 7, at(220), 20),
        (ALWAYS, at(254, 278), 20),
        seed=1,
    )
    table = bandcast.compare(a, (b + gain_db).coarsen(freq=bins).mean())
    assert table.change.tolist() == ["gone", "new", "changed", "changed", "changed", "unknown"]
    assert int(table.what[2].removesuffix(" dB stronger")) == pytest.approx(10, abs=1)
    assert table.what.tolist()[3:] == ["on more often", "100 kHz wide, then 240 kHz", "B does not cover it"]
    assert (table.attrs["same"], bool(table.attrs["cautions"])) == (2, (gain_db, bins) != (0, 1))


def test_noise_and_signals_at_the_threshold_are_no_change(scene):
    faint = [(ALWAYS, slice(30 * i, 30 * i + 4), snr_db) for i, snr_db in enumerate(np.arange(-6, 3.0))]
    for sweeps in (1, 200):
        assert bandcast.compare(*(scene((sweeps, 400), *faint, seed=seed) for seed in (0, 1))).empty


def test_a_signal_under_a_higher_floor_is_not_called_gone(scene, cli):
    bandcast.write(scene((1, 400), (ALWAYS, slice(100, 110), 10), (ALWAYS, slice(200, 210), 40)), "a.nc")
    bandcast.write(scene((1, 400), (ALWAYS, ALWAYS, 20), seed=1), "b.nc")
    signals = json.loads(cli("compare", "a.nc", "b.nc", "--json").out)["signals"]
    assert [signal["change"] for signal in signals] == ["unknown", "gone"]
    assert "1 new, 0 gone" in cli("compare", "b.nc", "a.nc").out
    bandcast.write(scene((1, 400), low_hz=1e9), "c.nc")
    assert "share no frequency" in cli("compare", "a.nc", "c.nc").err
