"""The map page, as Chromium draws it."""

import re

import numpy as np
import pytest

import bandcast

pytestmark = pytest.mark.filterwarnings("ignore::bandcast.BandcastWarning")
NAME = "<b>x</b></script>&lt;"
LINK = '<a href="#x">roof</a>'


@pytest.fixture(scope="module")
def fitted():
    heard = bandcast.simulate.city(2, sweeps=60, bins=3, users=3, sensors=7, drivers=1).observations
    heard = heard.replace({"site": {"sensor-01": NAME, "sensor-02": LINK}})
    return bandcast.maps.fit(heard, "idw", horizon=4, threshold_db=-95), heard


def drawn(page, name):
    return np.array(page.evaluate(f"document.getElementById('{name}').data[0].z"))


def test_the_page_shows_the_chosen_frequency_and_time_with_its_sensors(fitted, visit, tmp_path):
    model, heard = fitted
    said = bandcast.report.write_map(model, heard, tmp_path / "map.html", cells=12, title=NAME)
    page = visit(tmp_path / "map.html")
    assert page.inner_text("h1").endswith("7 fixed sensors and 1 moving sensor")
    assert "latest" in page.input_value("#time")
    assert page.locator("#level .scatterlayer .point").count() == 7

    for channel, label, time in [(0, "forecast, +4 min", "+4min"), (2, "12:00:00", heard.time.min())]:
        page.select_option("#freq", index=channel)
        page.select_option("#time", page.locator("#time option", has_text=label).inner_text())
        truth = model.query(heard, time=time, freq_hz=model.freq_hz[channel], cells=12)
        assert drawn(page, "level") == pytest.approx(truth.power_db.to_numpy(), abs=0.051)
        assert drawn(page, "doubt") == pytest.approx(truth.sd_db.to_numpy(), abs=0.051)
    page.click("text=Chance busy")
    assert drawn(page, "level") == pytest.approx(100 * truth.p_busy.to_numpy(), abs=0.051)

    rows = dict(zip(*(page.locator(f"td:nth-child({n})").all_inner_texts() for n in (1, 2)), strict=True))
    assert rows == {row.site: f"{row.rmse_db:.1f} dB" for row in said["errors"].itertuples()}
    assert {NAME, LINK} < set(rows)
    assert page.inner_text(".source") == NAME
    assert "<b>x</b>…ript>&lt;" in page.locator("#left-out .xtick text").all_text_contents()
    assert page.locator("main a").count() == 0

    box = page.locator("#level .nsewdrag").bounding_box()
    east_m, north_m = np.ptp(truth.lon.values) * 68_462, np.ptp(truth.lat.values) * 111_200
    assert box["width"] / box["height"] == pytest.approx(east_m / north_m, rel=0.01)
    page.mouse.move(box["x"] + 50, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 200, box["y"] + 200, steps=3)
    page.mouse.up()
    page.wait_for_timeout(200)
    low, high = page.evaluate("document.getElementById('doubt').layout.xaxis.range")
    assert high - low < 0.6 * np.ptp(truth.lon.values)


def test_a_drive_test_offers_no_time_and_says_why(fitted, visit, tmp_path):
    driven = fitted[1][fitted[1].site == "driver-01"]
    bandcast.report.write_map(bandcast.maps.fit(driven, "idw", 4), driven, tmp_path / "map.html", cells=4)
    page = visit(tmp_path / "map.html")
    assert "the same for every time" in page.inner_text(".lead")
    assert not page.is_visible("#time")


def test_one_time_and_frequency_fit_a_phone(fitted, visit, tmp_path):
    bandcast.report.write_map(
        *fitted, tmp_path / "map.html", time="now", freq_hz=fitted[0].freq_hz[1], cells=8
    )
    page = visit(tmp_path / "map.html", width=380)
    assert drawn(page, "level").shape == (8, 8)
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    assert "1 of the 3 channels" in page.inner_text("main")


def test_the_size_of_a_wide_area_is_in_plain_numbers(fitted, tmp_path):
    model, heard = fitted
    with pytest.warns(bandcast.BandcastWarning, match="is a guess"):
        bandcast.report.write_map(model, heard, tmp_path / "map.html", lat="42:62", cells=2)
    assert re.search(r"by 2,2\d0 km", (tmp_path / "map.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("asked", "cause"), [({"lat": 52.0}, "an area"), ({"time": "now..+1d"}, "1,000 maps")]
)
def test_what_a_page_cannot_show_is_refused(fitted, tmp_path, asked, cause):
    with pytest.raises(bandcast.BandcastError, match=cause):
        bandcast.report.write_map(*fitted, tmp_path / "map.html", **asked)
    assert not list(tmp_path.iterdir())
