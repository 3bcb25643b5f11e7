"""What a reader really sees: these tests look at the pixels that Chromium drew."""

import base64

import numpy as np
import pytest

import bandcast
from bandcast import spectrum

START = np.datetime64("2025-01-01T00:00:00")
READ_PIXELS = """async (png) => {
    const image = new Image();
    image.src = "data:image/png;base64," + png;
    await image.decode();
    const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
    context.drawImage(image, 0, 0);
    const { data } = context.getImageData(0, 0, image.width, image.height);
    const text = await new Promise((done) => {
        const reader = new FileReader();
        reader.onload = () => done(reader.result);
        reader.readAsDataURL(new Blob([data]));
    });
    return [image.width, text.split(",")[1]];
}"""


def noise_db(sweeps, bins):
    return np.random.default_rng(0).normal(-60, 0.3, (sweeps, bins)).astype(np.float32)


def report(path, power_db, time_s=None, freq_hz=None):
    """A page without a forecast, which these tests of the past do not need."""
    sweeps, bins = power_db.shape
    time_s = np.arange(sweeps) if time_s is None else time_s
    freq_hz = 100e6 + 1e3 * np.arange(bins) if freq_hz is None else freq_hz
    log = spectrum.build(power_db, time=START + time_s.astype("timedelta64[s]"), freq_hz=freq_hz)
    bandcast.report.write(log, path, horizon=sweeps, threshold_db=-55, model="persistence")
    return path


def plot_box(page):
    return page.locator("#waterfall .nsewdrag").first.bounding_box()


def seen(page):
    """Masks of the waterfall's strong and unobserved pixels."""
    page.mouse.move(0, 0)
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done, 150)))")
    png = page.screenshot(clip=plot_box(page))
    width, pixels = page.evaluate(READ_PIXELS, base64.b64encode(png).decode())
    red, green, blue, _ = (
        np.frombuffer(base64.b64decode(pixels), np.uint8).reshape(-1, width, 4).T.astype(int)
    )
    return ((red > 200) & (green > 150) & (red - blue > 50)).T, ((blue > 200) & (blue - red > 6)).T


def axis_range(page, figure="waterfall", axis="xaxis"):
    return page.evaluate(f"document.getElementById('{figure}').layout.{axis}.range")


def assert_only_at(strong, places):
    """Strong pixels at each of the (down, across) shares of the picture, and nowhere else."""
    distance = abs(np.argwhere(strong)[:, None] + 0.5 - np.array(places) * strong.shape).max(axis=2)
    assert distance.size
    assert distance.min(axis=0).max() <= 3
    assert distance.min(axis=1).max() <= 4


@pytest.fixture(scope="module")
def needles(tmp_path_factory):
    """Forty one-cell bursts in more cells than the file holds, let alone the screen."""
    power_db = noise_db(2100, 1500)
    cells = np.random.default_rng(1).integers(power_db.shape, size=(38, 2))
    cells = np.r_[cells, [[0, 0], [2099, 1499]]]
    power_db[*cells.T] = -40
    return report(tmp_path_factory.mktemp("needles") / "page.html", power_db), (cells + 0.5) / power_db.shape


def test_every_one_cell_burst_is_visible_at_any_size_and_in_both_views(needles, visit):
    path, places = needles
    page = visit(path)
    assert "The finest zoom is 2 sweeps by 1 bin" in page.inner_text("main")
    assert_only_at(seen(page)[0], places)
    page.set_viewport_size({"width": 390, "height": 1100})
    page.wait_for_function("() => document.getElementById('waterfall').data[0].z[0].length < 390")
    assert_only_at(seen(page)[0], places)
    page.click("text='Busy' >> nth=0")
    assert "above the threshold" in page.inner_text(".toolbar")
    assert_only_at(seen(page)[0], places)


def test_a_page_zoomed_out_to_half_size_loses_no_burst(needles, visit):
    path, places = needles
    assert_only_at(seen(visit(path, device_scale_factor=0.5))[0], places)


def test_zoom_redraws_the_cells_and_the_other_figures_follow(needles, visit):
    path, places = needles
    page = visit(path)
    box, whole = plot_box(page), axis_range(page)
    page.mouse.move(box["x"] + box["width"] * 0.5, box["y"] + box["height"] * 0.5)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 5, box["y"] + box["height"] + 5, steps=4)
    page.mouse.up()
    page.wait_for_function("() => document.getElementById('channels').layout.xaxis.range[0] > 100.7")
    assert axis_range(page) == axis_range(page, "spectra") == pytest.approx([100.7495, 101.4995], abs=0.002)
    assert_only_at(seen(page)[0], 2 * places[(places > 0.5).all(axis=1)] - 1)
    assert page.evaluate("document.getElementById('waterfall').data[0].dx") < 0.8 / box["width"]
    page.mouse.dblclick(box["x"] + 50, box["y"] + 50, delay=20)
    page.wait_for_function("() => document.getElementById('channels').layout.xaxis.range[0] < 100")
    assert axis_range(page) == pytest.approx(whole)
    assert_only_at(seen(page)[0], places)


def test_gaps_holes_and_a_stray_stamp_in_any_time_zone(tmp_path, visit):
    time_s = np.r_[-(10**9), 0:200, 300:400:4]  # a stray stamp, a gap, then a slower pace
    freq_hz = 100e6 + 1e3 * np.r_[0.5:300, 400.5:500]
    power_db = noise_db(len(time_s), len(freq_hz))
    power_db[time_s == 348, 350] = -40
    page = visit(report(tmp_path / "page.html", power_db, time_s, freq_hz), timezone_id="Asia/Tokyo")
    strong, unobserved = seen(page)
    assert_only_at(strong, [[350 / 400, 450.5 / 500]])
    for axis, ends in [(1, [0.5, 0.75]), (0, [0.6, 0.8])]:
        empty = unobserved.mean(axis=axis) > 0.98
        np.testing.assert_allclose(np.flatnonzero(empty)[[0, -1]] / len(empty), ends, atol=0.005)
    down, across = np.argwhere(strong).mean(axis=0).astype(int)
    box = plot_box(page)
    page.mouse.move(box["x"] + across + 0.5, box["y"] + down + 0.5)
    tip = page.locator("#waterfall .hovertext").text_content()
    assert "40.0 dB" in tip
    assert "2025-01-01 00:05:" in tip
    page.click("button:has-text('1 sweep from 1993')")
    page.wait_for_function("() => document.getElementById('waterfall').layout.yaxis.range[0] < '1994'")


def test_the_demo_draws_every_figure_and_fits_a_phone(cli, tmp_path, visit):
    ran = cli("demo")
    assert (ran.code, ran.out.splitlines()[-1]) == (0, "Report: bandcast-demo.html")
    page = visit(tmp_path / "bandcast-demo.html", width=390, has_touch=True, is_mobile=True)
    assert page.inner_text("h1") in ran.out
    for figure in ["spectra", "channels", "hours", "skill", "calibration"]:
        assert page.locator(f"#{figure} .trace path").count(), figure
    assert page.locator("#waterfall .hm image").count() == 2  # the past and the forecast
    assert page.locator("#waterfall .annotation").count() == page.locator(".picks li").count() == 4
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_one_cell_under_a_name_full_of_markup(tmp_path, visit):
    path = tmp_path / "<img src=x onerror=alert(1)>&amp;{{ 7 }}.csv"
    path.write_text("time,100000000\n2025-01-01T00:00:00,-50\n")
    bandcast.report.write(path, tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert page.inner_text(".source") == path.name
    assert not seen(page)[1].any()
