"""`bandcast map`, and what it exports."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import bandcast
from bandcast import maps

pytestmark = pytest.mark.filterwarnings("ignore:The offsets")
AT = "--at", "52.001,5.002"


@pytest.fixture(scope="module")
def seen():
    return bandcast.simulate.city(1, sweeps=40, bins=6, users=2, sensors=6, places=0, gaps=0).observations


@pytest.fixture
def run(cli, seen):
    seen.to_csv("city.csv", index=False)
    return lambda *args: cli("map", "city.csv", "--model", "kriging", *args)


def test_a_point_is_what_python_gives_also_from_a_saved_map(run, seen):
    asked = *AT, "--time", "+2min", "--freq", "864M", "--json"
    first, again = run(*asked, "--save", "a.model"), run(*asked, "--model", "a.model")
    expected = maps.fit(seen, "kriging").query(seen, time="+2min", freq_hz="864M", lat=52.001, lon=5.002)
    assert first.out == again.out
    [row] = json.loads(first.out)["rows"]
    assert (row["power_db"], row["time"]) == (
        pytest.approx(expected.power_db.item(), abs=1e-3),
        "2025-03-03T12:41:00",
    )


def test_a_typed_date_is_on_the_clock_of_the_readings(run):
    asked = *AT, "--time", "2025-03-03T12:10", "--json"
    plain, zoned = (json.loads(run(*asked, *more).out)["rows"] for more in ([], ["--timezone", "Asia/Tokyo"]))
    assert [row["power_db"] for row in plain] == [row["power_db"] for row in zoned]


def test_netcdf_geojson_and_csv_hold_one_map(run):
    for name in "map.nc", "map.geojson", "map.csv":
        assert run("--freq", "864M", "--cells", "4", "-o", name).code == 0
    grid, rows = xr.load_dataset("map.nc"), pd.read_csv("map.csv")
    features = json.loads(Path("map.geojson").read_text())["features"]
    assert grid.power_db.dims == ("lat", "lon")
    assert grid.lat.attrs["units"] == "degrees_north"
    assert_allclose(rows.power_db, grid.power_db.to_numpy().ravel(), atol=1e-4)
    assert_allclose([one["properties"]["sd_db"] for one in features], rows.sd_db, atol=1e-3)
    rings = np.array([one["geometry"]["coordinates"][0] for one in features])
    assert_allclose(rings[:, :4].mean(1), rows[["lon", "lat"]], atol=1e-6, rtol=0)
    assert_allclose(rings[0, 1], rings[1, 0], atol=1e-6, rtol=0)  # neighbours touch


def test_a_name_that_promises_no_format_gets_csv(run):
    assert run("--freq", "864M", "--cells", "2", "-o", "map.tsv").code == 0
    assert len(pd.read_csv("map.tsv")) == 4


def test_rows_of_queries_are_answered_and_names_stay_text(run):
    Path("asked.csv").write_text("site,time,lat,lon,freq (MHz)\n=1+1,2025-03-03 12:10,52,5,864\n")
    for name in "out.csv", "out.geojson", "out.nc":
        assert run("--queries", "asked.csv", "-o", name).code == 0
    assert pd.read_csv("out.csv").site.item() == "'=1+1"
    assert json.loads(Path("out.geojson").read_text())["features"][0]["geometry"]["coordinates"] == [5, 52]
    assert xr.load_dataset("out.nc").power_db.item() == pytest.approx(pd.read_csv("out.csv").power_db.item())


def test_summary_validation_and_recommendation_are_printed(run, seen):
    assert "from 1,3" in run().out
    assert run("--validate").out.count("sensor-0") == 6
    picks = json.loads(run(*AT, "--recommend", "-n", "1", "--json").out)
    assert seen.power_db[np.isclose(seen.freq_hz, picks["channels"][0]["freq_hz"])].mean() < -97
    assert "Nothing was measured here" in picks["cautions"][0]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--at", "91,5"], "latitude 91 is not between"),
        (["--at", "52"], "not a position"),
        (["--lat", "north"], "not a latitude"),
        (["--time", "soon"], "Times must be dates"),
        (["--freq", "1G:2G"], "No channel lies in"),
        (["--cells", "9000", "-o", "big.nc"], "cells are more than"),
        (["--recommend"], "needs a position"),
        (["--recommend", *AT, "--time", "+1h"], "use --horizon"),
        (["--queries", "city.csv", *AT], "its rows say what to ask"),
        (["--set", "seed=2"], "not a setting"),
        (["--model", "magic"], "choose from idw, kriging"),
        (["--time", "19:00"], "not '19:00'"),
        (["-o", "map.png"], "name a .html"),
        (["--recommend", *AT, "-o", "picks.geojson"], "name a .csv"),
        (["-o", "city.csv"], "also an input"),
    ],
)
def test_bad_requests_exit_with_their_cause(run, args, cause):
    ran = run(*args)
    assert ran.code == 2
    assert cause in ran.err


def test_a_model_of_ones_own_is_fitted_validated_and_saved(run):
    Path("mine.py").write_text(
        "import numpy as np\n"
        "class Flat:\n"
        "    def fit(self, training): self.level_db = float(training.readings.level_db.max())\n"
        "    def predict(self, known, at): return np.full(len(at), self.level_db), np.ones(len(at))\n"
    )
    first = run(*AT, "--model", "mine.py", "--save", "own.model", "--json")
    assert len({row["power_db"] for row in json.loads(first.out)["rows"]}) == 1
    assert run(*AT, "--model", "mine.py:own.model", "--json").out == first.out
    errors = json.loads(run("--model", "mine.py", "--validate", "--json").out)["rows"]
    assert min(row["bias_db"] for row in errors) > 0


def test_a_map_across_the_date_line_goes_the_short_way_and_writes_plain_longitudes(cli):
    seen = bandcast.simulate.city(1, sweeps=10, bins=1, sensors=9, centre=(-17, 180)).observations
    seen.to_csv("fiji.csv", index=False)
    cli(
        "map",
        "fiji.csv",
        "--model",
        "idw",
        "--lat=-17",
        "--lon",
        "179.99:-179.98",
        "--cells",
        "4",
        "-o",
        "a.csv",
    )
    assert_allclose(pd.read_csv("a.csv").lon, [179.99, 180, -179.99, -179.98], rtol=0, atol=1e-6)
    model = maps.fit(seen, "idw")
    plane = model.query(seen, cells=3)
    assert plane.lon.max() > 180
    assert plane.equals(model.query(seen, lat=plane.lat, lon=plane.lon))


def test_a_site_list_gives_its_zone_to_typed_dates_and_its_calibration_to_the_scale(cli):
    seen = bandcast.simulate.city(1, sweeps=40, users=2, sensors=4, gaps=0).observations
    rows = ["site,lat,lon,log,timezone,offset_db"]
    for site, own in seen.groupby("site"):
        wide = own.pivot(index="time", columns="freq_hz", values="power_db")
        wide.to_csv(f"{site}.csv")
        known = "30" if site == "sensor-01" else ""
        rows.append(f"{site},{own.lat.iloc[0]},{own.lon.iloc[0]},{site}.csv,Asia/Tokyo,{known}")
    Path("sites.csv").write_text("\n".join(rows))
    asked = "map", "sites.csv", "--model", "idw", *AT, "--time", "2025-03-03 12:10"
    printed = cli(*asked).out
    assert "time (UTC)" in printed
    assert "2025-03-03 03:10:00" in printed
    assert min(row["power_db"] for row in json.loads(cli(*asked, "--json").out)["rows"]) < -125
    assert "needs a site list" in cli("map", "sensor-01.csv", "sensor-02.csv").err
