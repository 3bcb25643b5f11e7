import bandcast
from bandcast.cli import _options
from bandcast.cli.report import Page, show


def demo(output: Page = None, seed: _options.Seed = 0, as_json: _options.Json = False) -> None:
    """Simulate a band and write its report, bandcast-demo.html. Needs no receiver."""
    said = bandcast.report.write(
        bandcast.simulate.band(seed),
        output or "bandcast-demo.html",
        bandwidth_hz=200e3,
        horizon="2h",
        seed=seed,
        title="Demo: a simulated band",
    )
    show(said, as_json)
