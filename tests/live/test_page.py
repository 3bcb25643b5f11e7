"""The live page in Chromium."""

import pandas as pd

import bandcast
from bandcast.live import loop

NEWEST_PEAK_MHZ = """() => {
    const { z, x0, dx } = document.getElementById("waterfall").data[0];
    const row = Array.from(z.at(-1));
    return x0 + dx * row.indexOf(Math.max(...row));
}"""
RANGE = "document.getElementById('waterfall').layout.xaxis.range"


def test_the_page_follows_the_log_and_says_what_goes_wrong(browser, air, tmp_path, monkeypatch):
    (path := tmp_path / "<b>scan.csv").write_bytes(air.text(60))
    plan = pd.DataFrame({"name": ["<i>x</i>", "y"], "freq_hz": [100.1e6, 100.4e6], "bandwidth_hz": 5e4})
    page, trouble = browser.new_page(viewport={"width": 900, "height": 800}), []
    page.set_default_timeout(300_000)

    def shown(text, sweeps):
        with path.open("ab") as file:
            file.write(text)
        page.wait_for_selector(f"body[data-sweeps='{sweeps}']")

    with bandcast.watch(path, model="markov", plan=plan, count=2) as watch:
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("request", lambda asked: asked.url.startswith(watch.url) or trouble.append(asked.url))
        page.goto(watch.url)
        page.wait_for_selector("#waterfall .annotation")
        assert page.evaluate("document.getElementById('waterfall').data.length") == 2  # past and forecast
        assert "<i>x</i> (100.1 MHz)" in page.inner_text(".picks")
        assert "<b>scan.csv" in page.inner_text(".masthead")

        shown(air.text(1, (40, 30)), 61)
        assert abs(page.evaluate(NEWEST_PEAK_MHZ) - 100.4) < 0.006
        assert "New signal at 100.4 MHz" in page.inner_text("[data-list=events]")
        assert "y (100.4 MHz) turned busy" in page.inner_text("[data-list=events]")
        assert "Brier score" in page.inner_text("[data-text=skill]")

        page.click(".switch >> text=Busy")
        page.wait_for_selector("text=chance of being busy 0")
        whole, box = page.evaluate(RANGE), page.locator("#waterfall .nsewdrag").first.bounding_box()
        x, y = box["x"] + 200, box["y"] + 50
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + 200, y, steps=2)
        page.mouse.up()
        page.wait_for_function(f"() => {RANGE}[0] !== {whole[0]}")
        zoomed = page.evaluate(RANGE)
        shown(air.text(1), 62)
        assert page.evaluate(RANGE) == zoomed != whole
        page.dispatch_event("#waterfall [data-title^=Reset]", "click")  # a double click would race the clock
        page.wait_for_function(f"() => {RANGE}[0] === {whole[0]}")

        monkeypatch.setattr(loop, "_STALL_SWEEPS", 0)
        monkeypatch.setattr(loop, "_LEAST_STALL_S", 0)
        shown(b"2025-01-01, 00:01", 62)
        page.wait_for_selector(".alarm:has-text('stalled'):has-text('half written')")
        path.rename(tmp_path / "old.csv")
        page.wait_for_selector(".alarm:has-text('gone')")
        shown(air.text(2), 64)
        assert "rotated" in page.inner_text("[data-list=notes]")
    page.wait_for_selector(".alarm:has-text('does not answer')")
    page.close()
    assert trouble == []
