"""Compression, several files, limits, writing and the commands."""

import bz2
import gzip
import io
import json
import lzma
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

import bandcast
from bandcast import BandcastError, spectrum
from bandcast.io import limits


def data(lines):
    return "".join(line + "\n" for line in lines).encode()


def zipped(*contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for index, content in enumerate(contents):
            archive.writestr(f"logs/{index}.csv", content)
    return buffer.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_compression_is_told_by_content(read, rtl_power, pack):
    truth = rtl_power()
    packed = pack(data(truth.lines))
    assert_array_equal(read(packed), truth.levels)
    with pytest.raises(BandcastError, match=r"scan.csv.*damaged"):
        read(packed[:60] + bytes(20) + packed[80:])


def test_a_truncated_gzip_keeps_what_came_before(read, rtl_power):
    truth = rtl_power(sweeps=200)
    packed = gzip.compress(data(truth.lines))
    log = read(packed[: len(packed) // 2], warns="cut short|line")
    assert len(log) > 80
    assert_array_equal(log, np.where(log.isnull(), np.nan, truth.levels[: len(log)]))
    assert log[:-1].notnull().all()


def test_a_zip_of_logs_is_one_log(read, rtl_power):
    truth = rtl_power()
    log = read(zipped(data(truth.lines[4:]), b"Notes", data(truth.lines[:4])), warns=r"1\.csv")
    assert_array_equal(log, truth.levels)


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="no /dev/fd")
def test_a_pipe(rtl_power):
    truth, (out, into) = rtl_power(), os.pipe()
    os.write(into, data(truth.lines))
    os.close(into)
    assert_array_equal(bandcast.read(f"/dev/fd/{out}"), truth.levels)
    os.close(out)


@given(st.integers(1, 17), st.integers(0, 6), st.booleans())
def test_pieces_of_a_log_in_any_order_make_the_log(saved, rtl_power, cut, overlap, backward):
    lines = rtl_power(sweeps=6).lines
    paths = [saved(lines[: cut + overlap], "a.csv"), saved(lines[cut:], "b.csv")]
    assert bandcast.read(paths[::-1] if backward else paths).equals(bandcast.read(saved(lines)))


def test_files_of_different_ranges(saved, rtl_power):
    low, high = rtl_power(), rtl_power(low_hz=400_000_000, start_s=10, seed=1)
    log = bandcast.read([saved(high.lines, "a.csv"), saved(low.lines, "b.csv")])
    assert_array_equal(log[:3, :24], low.levels)
    assert_array_equal(log[1:, 24:], high.levels)
    assert_array_equal(log["hop"], np.arange(48) // 8)
    assert log.count() == 144


def test_sweeps_of_one_instant_that_disagree_both_stay(saved, rtl_power):
    one, other = rtl_power(), rtl_power(seed=1)
    log = bandcast.read([saved(one.lines, "a.csv"), saved(other.lines, "b.csv")])
    assert_array_equal(log[::2], one.levels)
    assert_array_equal(log[1::2], other.levels)


def test_local_and_utc_files_need_a_zone(saved, rtl_power):
    paths = [saved(rtl_power().lines), saved("time,88000000\n2025-03-14T20:00:00Z,-5\n", "b.csv")]
    with pytest.raises(BandcastError, match="--timezone"):
        bandcast.read(paths)
    assert spectrum.elapsed_s(bandcast.read(paths, timezone="Europe/Berlin"))[1] == 3600


@pytest.mark.parametrize("paths", ["absent.csv", ".", [], 7, "a\0b"])
def test_what_is_no_file_is_refused(paths):
    with pytest.raises(BandcastError):
        bandcast.read(paths)


@pytest.mark.parametrize("limit", ["TEXT_BYTES", "LINE_BYTES", "TUNINGS", "BINS", "CELLS"])
def test_limits(read, rtl_power, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(BandcastError, match="more than 2 "):
        read("\n".join(rtl_power().lines))


def test_an_archive_that_expands_without_end_is_refused(read):
    for packed in (gzip.compress(bytes(2**20)) * 2000, zipped(bytes(2**26))):
        with pytest.raises(BandcastError, match="times its size"):
            read(packed)


@given(
    levels=arrays(np.float32, (3, 4), elements=st.floats(-(2.0**60), 2.0**60, width=32) | st.just(np.nan)),
    ns=st.lists(st.integers(0, 4 * 10**18), min_size=3, max_size=3, unique=True),
    freq_hz=st.lists(st.floats(1e-3, 1e11), min_size=4, max_size=4, unique=True),
    name=st.sampled_from(["out.csv", "out.CSV.gz", "out.nc", "out.parquet"]),
    zone=st.sampled_from(["UTC", "local"]),
    unit=st.sampled_from(["dB", "dBm"]),
)
def test_round_trips_are_exact(saved, levels, ns, freq_hz, name, zone, unit):
    log = spectrum.build(levels, time=np.sort(ns), freq_hz=sorted(freq_hz), timezone=zone, unit=unit)
    path = saved("", name)
    bandcast.write(log, path)
    back = bandcast.read(path)
    assert back.equals(log)
    assert (back.dtype, back.timezone, back.unit) == (np.float32, zone, unit)


def test_other_tools_open_what_is_written(read, rtl_power, tmp_path):
    log = read(rtl_power().lines).assign_attrs(site="roof", gain_db=20.7)
    for name in ("out.csv", "out.nc"):
        bandcast.write(log, tmp_path / name)
    table = pd.read_csv(tmp_path / "out.csv", index_col="time", parse_dates=True).astype(np.float32)
    assert_array_equal(table, log)
    assert_array_equal(table.index, log["time"])
    assert_array_equal(table.columns.astype(float), log["freq"])
    assert xr.load_dataarray(tmp_path / "out.nc").identical(log)
    assert bandcast.read(tmp_path / "out.nc").identical(log)


def test_netcdf_of_version_1_still_opens():
    log = bandcast.read(Path(__file__).with_name("version-1.nc"))
    assert_array_equal(log, [[-70.5, -60.25, np.nan], [-71.5, -61.25, -80]])
    assert_array_equal(log["time"], np.array(["2025-01-01T00:00:00", "2025-01-01T00:00:10.5"], "M8[ns]"))
    assert_array_equal(log["freq"], [433e6, 433.5e6, 434e6])
    assert_array_equal(log["hop"], [0, 0, 1])
    assert log.attrs == {"unit": "dB", "timezone": "UTC", "format": "rtl_power", "source": "simulated"}


def test_classic_netcdf_is_read_too(tmp_path):
    """xarray writes it by default in some installs."""
    log = bandcast.read(Path(__file__).with_name("version-1.nc"))
    log.to_netcdf(tmp_path / "classic.nc", engine="scipy")
    xr.testing.assert_identical(bandcast.read(tmp_path / "classic.nc"), log)


def test_netcdf_that_is_newer_foreign_or_cut_is_refused(read, tmp_path):
    path = Path(__file__).with_name("version-1.nc")
    dataset = xr.load_dataset(path)
    for other, message in [
        (dataset.assign_attrs(bandcast_format_version=2), "version 2 .* upgrade"),
        (dataset.rename(power_db="rain"), "no variable power_db"),
    ]:
        other.to_netcdf(tmp_path / "other.nc")
        with pytest.raises(BandcastError, match=message):
            bandcast.read(tmp_path / "other.nc")
    with pytest.raises(BandcastError, match="damaged"):
        read(path.read_bytes()[:3000])


def test_info(cli, saved, rtl_power):
    truth = rtl_power(sweeps=9)
    path = saved(truth.lines[:10] + truth.lines[21:])
    facts = json.loads(cli("info", path, "--json").out)
    assert facts == bandcast.info(path) == bandcast.info(bandcast.read(path))
    expected = {"sweeps": 6, "bins": 24, "hops": 3, "revisit_s": 10, "gaps": 1, "longest_gap_s": 40}
    expected |= {"low_hz": 88e6, "step_hz": 250e3, "start": "2025-03-14T22:00:00", "missing": 16 / 144}
    assert facts.items() >= expected.items()
    assert "6 in 80 s, one every 10 s" in cli("info", path).out
    assert "2025-03-14 13:00:00" in cli("info", path, "--timezone", "Asia/Tokyo").out


def test_info_on_one_unobserved_cell(cli, saved):
    ran = cli("info", saved("time,88000000\n2025-01-01,\n"))
    assert ran.code == 0 and "none observed" in ran.out


def test_convert(cli, saved, rtl_power):
    truth = rtl_power()
    path = saved(truth.lines)
    assert cli("convert", path, "-o", "out.nc", "--band", "90M:91.9M").code == 0
    assert_array_equal(bandcast.read("out.nc"), truth.levels[:, 8:16])
    for output, message in [(path, "also an input"), ("out.xlsx", "must end in")]:
        ran = cli("convert", path, "-o", output)
        assert ran.code == 2 and message in ran.err
    assert path.read_bytes() == data(truth.lines)
    assert list(Path().iterdir()) == [Path("out.nc")]
