import numpy as np

import bandcast

SENT = [3, 0, 5, None, 1, 7, 2, 6, 4] * 2
LEVELS_IN_BOXES = """() => {
    const [map, boxes] = document.getElementById("bursts").data, levels = [];
    for (let i = 0; i < boxes.x.length; i += 6) {
        const [x, y] = [(boxes.x[i] + boxes.x[i + 2]) / 2, (boxes.y[i] + boxes.y[i + 2]) / 2];
        levels.push(map.z[Math.round((y - map.y0) / map.dy)][Math.round((x - map.x0) / map.dx)]);
    }
    return levels.map((level) => level - map.zmin);
}"""


def test_bursts_are_drawn_on_their_signals_and_hops_are_listed(visit, cli, tmp_path):
    scene = bandcast.simulate.hopping(SENT, center_hz="915M", snr_db=30, dwell_s="20ms", waveform="noise")
    scene.recording.samples().tofile(path := tmp_path / "<b>.cf32")
    ran = cli(
        "report", path, "--rate", "1M", "--center", "915M", "--recorded", "2025-01-01T00:00Z", "-o", "r.html"
    )
    assert "16 bursts in 440 ms, and 1 frequency hopper" in ran.out
    assert str(tmp_path) not in (tmp_path / "r.html").read_text()
    page = visit(tmp_path / "r.html", 390)
    assert page.inner_text(".source") == "<b>.cf32"
    over_noise_db = page.evaluate(LEVELS_IN_BOXES)
    assert (len(over_noise_db), min(over_noise_db) > 20) == (16, True)
    listed = page.locator("section:has(#hopper-1) td:nth-child(3)").all_inner_texts()
    assert listed == ["missed" if channel is None else str(channel) for channel in SENT]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for words in ("slots needs", "revisit", "sweep"):
        assert words not in page.inner_text("body") + ran.out
    assert "A time step is the mean spectrum over" in page.inner_text("main")
    outlines = page.locator("#bursts .scatterlayer path.js-line")
    assert outlines.count() == 16
    page.uncheck("#outlines")
    page.wait_for_selector("#bursts .scatterlayer path.js-line", state="detached")


def test_noise_alone_with_a_forecast(visit, tmp_path):
    noise = np.random.default_rng(0).normal(size=(30_000, 2)) @ [1, 1j]
    recording = bandcast.open_recording(noise, rate_hz=500)
    said = bandcast.report.write(recording, tmp_path / "r.html", model="persistence")
    assert (said["model"], said["hoppers"], len(said["bursts"])) == ("persistence", [], 0)
    page = visit(tmp_path / "r.html")
    assert (page.inner_text("h1"), page.inner_text(".lead")) == (
        "No burst in 60 s",
        "Nothing was seen to hop.",
    )
    assert page.locator("#bursts .hm image, #waterfall .hm image").count() == 3
