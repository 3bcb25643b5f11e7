import json
import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

import bandcast
from bandcast import spectrum
from bandcast.report import analysis, axes, waterfall, wording
from bandcast.simulate import band

SMALL = {"sweeps": 150, "bins": 48, "users": 4}
QUICK = {"model": "markov", "horizon": 4}
QUIET = {"users": 0, "beacons": 0, "carriers": 0, "bursts": 0, "drift_db": 0, "sag_db": 0}


@pytest.fixture(scope="module")
def found():
    unset = dict.fromkeys(["bandwidth_hz", "threshold_db", "floor_db"])
    return analysis.analyse(
        band(**SMALL)["power_db"], count=1, ignore_hz=(), pfa=1e-3, seed=0, **unset, **QUICK
    )


def words(path):
    html = path.read_text(encoding="utf-8")
    return " ".join(re.sub("<[^>]+>", " ", html[html.index("<body>") : html.index("<script")]).split())


def figures(path):
    return json.loads(re.search('id="page-data">(.*?)</script>', path.read_text(encoding="utf-8"))[1])[
        "figures"
    ]


def test_page_agrees_with_the_library_and_the_truth(tmp_path):
    scene, path = band(1, **SMALL), tmp_path / "page.html"
    said = bandcast.report.write(scene, path, bandwidth_hz="200k", **QUICK)
    picks = bandcast.recommend(scene, bandwidth_hz="200k", **QUICK)
    assert said["recommended"].equals(picks)
    assert said["occupancy"]["occupancy"] == pytest.approx(float(scene["busy"].mean()), abs=0.01)
    text = words(path)
    assert text.index(said["answer"]["headline"]) < text.index("Waterfall and forecast")
    for expected in [*picks["reason"], picks.attrs["notice"], "The revisit time is 3 min"]:
        assert expected in text

    drawn = figures(path)
    log = scene["power_db"]
    for line, truth in zip(drawn["spectra"]["data"], [log.max("time"), log.median("time")], strict=False):
        x, y = (np.array(line[axis], float)[:-1] for axis in "xy")
        np.testing.assert_allclose(np.interp(log["freq"] / 1e6, x, y), truth, atol=0.006)
    del drawn["waterfall"]
    for figure in drawn.values():
        go.Figure(figure)  # refuses any property that Plotly does not know


def test_says_so_when_nothing_beats_the_naive_models(tmp_path):
    said = bandcast.report.write(band(**SMALL | QUIET), tmp_path / "page.html", **QUICK)
    assert "No signal stood out" in said["answer"]["past"]
    assert re.search("not measurably beat|worse than", said["answer"]["trust"])
    assert "No model beats" in words(tmp_path / "page.html")


def test_a_band_with_no_room_gets_no_cheerful_headline(tmp_path):
    said = bandcast.report.write(band(**SMALL), tmp_path / "page.html", threshold_db=-100, **QUICK)
    assert said["answer"]["headline"].startswith("No channel is likely to stay clear")


@pytest.mark.parametrize(("sweeps", "bins"), [(1, 1), (1, 40), (2, 2), (5, 40), (18, 40), (60, 1)])
def test_small_logs_get_what_they_can(tmp_path, sweeps, bins):
    path = tmp_path / "page.html"
    said = bandcast.report.write(band(sweeps=sweeps, bins=bins, **QUIET), path, **QUICK)
    assert (figures(path)["waterfall"]["ahead"] is not None) == (sweeps >= 18)
    assert (said["backtest"] is not None) == (sweeps == 60)
    assert len(said["recommended"])
    assert not re.search(r"\b(nan|None|inf)\b", words(path))


def test_unobserved_cells_and_wild_values(tmp_path):
    log = band(**SMALL, lost=0.1)["power_db"]
    log[[0, 40, -1]] = log[:, [0, 7, -1]] = np.nan
    log[5, 5], log[6, 6] = -np.inf, -9999
    bandcast.report.write(log, tmp_path / "page.html", **QUICK)
    drawn = figures(tmp_path / "page.html")
    assert drawn["waterfall"]["views"]["level"]["past"]["shown"][0] > -70
    assert drawn["spectra"]["data"][0]["y"].count(None) == 2  # the line breaks at the dead bin and ends
    assert not re.search(r"\b(nan|None|inf)\b", words(tmp_path / "page.html"))


def test_made_up_times_are_not_quoted_and_one_stamp_at_the_epoch_hides_no_dates(tmp_path):
    log = band(**SMALL)["power_db"]
    said = bandcast.report.write(log.assign_attrs(nominal_time=1), tmp_path / "page.html", **QUICK)
    assert said["answer"]["headline"].endswith("next 4 sweeps")
    assert not re.search(r"\d (min|h)\b|2025", " ".join(said["answer"].values()))
    stray = axes.of(log.assign_coords(time=np.r_[np.datetime64(0, "ns"), log["time"][1:]]))
    assert stray.when(axes.main_range(stray.sweeps)[0]) == "2025-03-03 12:03"


def test_page_size_is_bounded():
    def size(sweeps, bins):
        power_db = np.random.default_rng(0).random((sweeps, bins), np.float32)
        log = spectrum.build(power_db, time=np.arange(sweeps) * 10**9, freq_hz=np.arange(bins) + 1.0)
        picks = log["freq"].to_dataframe("freq_hz").assign(bandwidth_hz=1)[:1]
        return len(json.dumps(waterfall.build(log, log, None, picks, axes.of(log))))

    for shape in [(3400, 3400), (400_000, 16), (16, 400_000)]:
        assert size(*shape) < 2 * waterfall.MOST_CELLS * 4 / 3 + 1e6  # two views, a byte a cell, in base64


def test_warnings_reach_the_page_and_folders_do_not(tmp_path):
    folder = tmp_path / "private-name"
    folder.mkdir()
    log, path = folder / "scan.csv", folder / "page.html"
    bandcast.write(band(sweeps=6)["power_db"], log)
    log.write_bytes(log.read_bytes()[:-300])
    with pytest.warns(bandcast.BandcastWarning, match="private-name"):
        bandcast.report.write(log, path)
    with warnings.catch_warnings(action="ignore"):
        bandcast.report.write(log, path)
    assert re.search(r"Warnings scan\.csv: skipped line 7", words(path))
    html = path.read_text(encoding="utf-8")
    assert "private-name" not in html
    assert tmp_path.name not in html


def test_a_failed_model_shows_as_failed(tmp_path, monkeypatch):
    def fail(training):
        raise RuntimeError("out of <luck>")

    monkeypatch.setattr(bandcast.registry.get("seasonal"), "fit", staticmethod(fail))
    bandcast.report.write(band(**SMALL), tmp_path / "page.html", **QUICK)
    assert "seasonal failed: RuntimeError: out of &lt;luck&gt;" in words(tmp_path / "page.html")


@pytest.mark.parametrize(
    ("skill", "low", "high", "expected"),
    [(0.2, 0.1, 0.3, "by 20%"), (0.2, -0.1, 0.5, "not measurably"), (-0.2, -0.3, -0.1, "20% worse")],
)
def test_trust_speaks_of_the_model_that_was_used(found, skill, low, high, expected):
    scores = found.scores.assign(skill=0.9, skill_low=0.8, skill_high=1.0)
    scores.loc[scores["model"] == "markov", ["skill", "skill_low", "skill_high"]] = skill, low, high
    assert expected in wording.answer(replace(found, scores=scores), axes.of(found.log))["trust"]


def test_trust_quotes_the_chances_nearest_the_best_channels(found):
    calibration = pd.DataFrame(
        {"predicted": [0.6, 0.9, 0.95], "observed": [0.9, 0.7, 1], "count": [900, 50, 3]}
    )
    found = replace(found, calibration=calibration, picks=found.picks.assign(p_clear=0.95))
    assert "rated 90% did stay clear 70%" in wording.answer(found, axes.of(found.log))["trust"]


def test_command_names_the_page_and_passes_its_options_on(cli, tmp_path):
    (tmp_path / "logs").mkdir()
    bandcast.write(band(**SMALL)["power_db"], tmp_path / "logs/night.1.csv.gz")
    options = "--band 864M:868M --ignore 864M:866M --bandwidth 300k -n 2 --horizon 15min --model climatology"
    ran = cli("report", "logs/night.1.csv.gz", *options.split(), "--floor", -60, "--json")
    said = json.loads(ran.out)
    assert (said["output"], said["model"], said["horizon_s"]) == ("night.1-report.html", "climatology", 900)
    assert [(866e6 < pick["freq_hz"] < 868e6, pick["bandwidth_hz"]) for pick in said["recommended"]] == [
        (True, 300e3)
    ] * 2
    assert figures(tmp_path / said["output"])["waterfall"]["xaxis"]["range"] == pytest.approx(
        [864, 868], abs=0.1
    )


def test_a_saved_model_makes_the_forecast(cli, tmp_path):
    log = band(**SMALL)["power_db"]
    bandcast.write(log, tmp_path / "scan.csv")
    bandcast.fit(log, "persistence", 8).save(tmp_path / "band.model")
    said = json.loads(cli("report", "scan.csv", "--model", "band.model", "--horizon", 4, "--json").out)
    assert said["model"] == "persistence"
    assert "next 12 min" in said["answer"]["headline"]
    assert "next 12 min" in said["answer"]["next"]


@pytest.mark.parametrize(
    "args",
    [
        "empty.csv",
        "missing.csv",
        "scan.csv -o scan.csv",
        "scan.csv -o nowhere/page.html",
        "scan.csv --band 1G:2G",
        "scan.csv --bandwidth 1G",
        "scan.csv --horizon soon",
        "scan.csv --model oracle",
        "scan.csv --pfa 2",
        "scan.csv --threshold nan",
        "scan.csv -n 0",
    ],
)
def test_bad_input_gets_one_sentence_and_no_file(cli, tmp_path, args):
    bandcast.write(band(sweeps=5)["power_db"], tmp_path / "scan.csv")
    (tmp_path / "empty.csv").touch()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    ran = cli("report", *args.split())
    assert (ran.code, ran.out, ran.err.count("error:")) == (2, "", 1)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "name", ["hackrf_sweep-6ghz.txt", "rtl_power-wide.csv.gz", "rtl_power-1mhz-steps.csv"]
)
def test_real_logs_too_short_to_forecast(cli, shared, tmp_path, name):
    ran = cli("report", shared / "data/native" / name, "-o", "page.html")
    assert ran.code == 0
    assert "looks quietest" in ran.out
    assert {"waterfall", "spectra", "channels"} == set(figures(tmp_path / "page.html"))
