"""The conventions that every layer stands on."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from bandcast import BandcastError, channels, files, spectrum, units

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (units.parse_hz, "433.92M", 433_920_000),
        (units.parse_hz, " 200 kHz", 200e3),
        (units.parse_hz, "2.4ghz", 2.4e9),
        (units.parse_hz, "1e6", 1e6),
        (units.parse_range_hz, "88M:108M", (88e6, 108e6)),
        (units.parse_range_hz, "88-108 MHz", (88e6, 108e6)),
        (units.parse_range_hz, "500000:2M", (5e5, 2e6)),
        (units.parse_s, "1h30m", 5400),
        (units.parse_s, "250 ms", 0.25),
    ],
)
def test_quantities_as_people_type_them(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (units.parse_hz, "nan"),
        (units.parse_hz, "1,5M"),
        (units.parse_range_hz, "2M:1M"),
        (units.parse_s, "12"),
    ],
)
def test_unclear_quantities_are_refused(parse, text):
    with pytest.raises(BandcastError, match=text):
        parse(text)


@given(st.floats(1e-3, 1e11), st.integers(2, 9))
def test_printed_frequencies_read_back(hz, digits):
    text = units.format_hz(hz, digits)
    assert "e" not in text
    assert units.parse_hz(text) == pytest.approx(hz, rel=10.0 ** (1 - digits))


@given(st.integers(2, 60), st.integers(1, 8), st.floats(1.0, 9.0), st.floats(-5, 80))
def test_a_channel_has_the_bins_that_it_overlaps_and_never_spans_a_hole(n_bins, hole, width_hz, centre_hz):
    bin_hz = np.r_[np.arange(n_bins), n_bins + hole + np.arange(5)].astype(float)
    found = channels.at(bin_hz, centre_hz, width_hz)
    overlap_hz = np.minimum(bin_hz + 0.5, centre_hz + width_hz / 2) - np.maximum(
        bin_hz - 0.5, centre_hz - width_hz / 2
    )
    missing_hz = width_hz - overlap_hz.clip(0).sum()
    if len(found):
        assert missing_hz < 0.05
        bins = set(range(found.first[0], found.stop[0]))
        assert set(np.flatnonzero(overlap_hz > 0.03)) <= bins <= set(np.flatnonzero(overlap_hz > 0))
    else:
        assert missing_hz > 0.01


@given(st.integers(0, 99), st.integers(1, 40), st.integers(1, 5))
def test_reducing_over_channels_matches_a_loop(seed, width_hz, step_hz):
    values = np.random.default_rng(seed).normal(size=(3, 40))
    found = channels.tile(np.arange(40), width_hz, step_hz=step_hz)
    expected = [values[:, first:stop].max(1) for first, stop in zip(found.first, found.stop, strict=True)]
    np.testing.assert_array_equal(found.reduce(np.fmax, values), np.transpose(expected))


@given(st.integers(0, 99), st.integers(1, 300), st.sampled_from([(500,), (200, 500)]))
def test_reducing_over_channels_of_mixed_widths_matches_a_loop(seed, count, shape):
    rng = np.random.default_rng(seed)
    values, first = rng.normal(size=shape), np.sort(rng.integers(0, 480, count))
    stop = first + rng.choice(rng.integers(1, 22, 3), count)
    found = channels.Channels(first, stop - first, first, stop)
    expected = np.stack([values[..., a:b].sum(-1) for a, b in zip(first, stop, strict=True)], -1)
    np.testing.assert_allclose(found.reduce(np.add, values), expected, atol=1e-9)
    assert found[:0].reduce(np.add, values).shape == (*shape[:-1], 0)


def test_an_array_that_a_user_built_is_a_spectrum():
    time = pd.date_range("2024-01-01", periods=2, freq="min", tz="UTC")
    log = spectrum.check(
        xr.DataArray([[1, 2], [3, 4]], dims=("freq", "time"), coords={"freq": [5, 6], "time": time})
    )
    assert (log.dims, log.dtype, log.values.tolist()) == (("time", "freq"), np.float32, [[1, 3], [2, 4]])
    assert spectrum.revisit_s(log) == 60
    with pytest.raises(BandcastError, match="freq coordinate must increase"):
        spectrum.check(log[:, ::-1])
    with pytest.raises(BandcastError, match="datetime64"):
        spectrum.check(log.assign_coords(time=[0, 1]))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    target = tmp_path / "out.txt"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), files.whole(target) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(BandcastError, match="also an input"):
        files.check_output(target, [tmp_path / "." / "out.txt"])


def test_help_loads_no_heavy_library():
    script = "import sys, bandcast.cli; print(*{'numpy', 'pandas', 'jax', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_ci_runs_the_readme_test_command():
    command = re.search(
        r"^python3 .*pytest.*$", (ROOT / "README.md").read_text(encoding="utf-8"), re.MULTILINE
    )
    assert command[0] in (ROOT / ".ci/run").read_text(encoding="utf-8")
