import os
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from bandcast.cli import main

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")
# Hypothesis also draws the constants of whatever source is imported, so examples would depend on test order.
providers.is_local_module_file = lambda _: False


@pytest.fixture(scope="session")
def shared():
    """The folder of measured data and scoring rules beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the measured data in ../shared is absent")
    return folder


class Ran(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        return Ran(stop.value.code or 0, *capsys.readouterr())

    return run


QUIET_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=found, args=QUIET_FLAGS)
        yield chromium
        chromium.close()
