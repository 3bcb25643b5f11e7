"""Each format written as its producer's source writes it, and read back against the truth."""

import gzip
import io
import os
import struct
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import bandcast
from bandcast import BandcastError, spectrum
from bandcast.io import source
from bandcast.io.tables import delimited

START = np.datetime64("2025-03-14T23:59:40", "ns")
TIME = START + np.arange(4) * np.timedelta64(10, "s")
FREQ_HZ = 433e6 + 125e3 * np.arange(20)
LEVELS = np.random.default_rng(0).normal(-70, 5, (4, 20)).round(1).astype(np.float32)
WHEN = pd.DatetimeIndex(TIME)


def cells(values, separator=","):
    return separator.join(f"{value:.1f}" for value in values)


def hackrf_binary():
    return b"".join(
        struct.pack("<IQQ", 36, low_hz := (2400 + 5 * row) * 10**6, low_hz + 5 * 10**6)
        + sweep[5 * row :][:5].tobytes()
        for sweep in LEVELS
        for row in (0, 2, 1, 3)
    )


def soapy_binary(offset_s=0):
    return b"".join(
        b"SDRFF"
        + struct.pack("<BdddddQQ2x", 2, end_s - 1, end_s, FREQ_HZ[at], FREQ_HZ[at] + 1.25e6, 125e3, 4096, 40)
        + sweep[at:][:10].tobytes()
        for when, sweep in zip(WHEN, LEVELS, strict=True)
        for at in (0, 10)
        for end_s in [when.timestamp() + at / 10 - offset_s]
    )


def fftw_text(title="rtl-power-fftw", stamp="{} UTC"):
    return "".join(
        f"# {title} output\n# Acquisition start: {stamp.format(when + pd.Timedelta(seconds=at // 10))}\n"
        f"# Acquisition end: {stamp.format(when)}\n#\n# frequency [Hz] power spectral density [dB/Hz]\n"
        + "".join(f"{FREQ_HZ[k]:.7g} {sweep[k]:.6g}\n" for k in range(at, at + 10))
        + "\n" * (1 + at // 10)
        for when, sweep in zip(WHEN, LEVELS, strict=True)
        for at in (0, 10)
    )


def rf_explorer(date="%m/%d/%Y"):
    return (
        "RF Explorer CSV data file: RFExplorer PC Client - Format v005\nStart Frequency: 433MHZ\n"
        "Step Frequency: 125KHZ\nTotal data entries: 4\nData points per entry: 20\n"
        f"Sweep,Date,Time,Milliseconds,{','.join(f'{hz / 1e6:08.3f}' for hz in FREQ_HZ)}\n"
    ) + "".join(f"{k},{WHEN[k]:{date},%H:%M:%S},.000,{cells(LEVELS[k])}\n" for k in range(4))


def cef(multiscan=False):
    bands = "433000.000;434250.000", "434125.000;435375.000", "10;10"
    low, high, points = bands if multiscan else ("433000", "435375", "20")
    return (
        f"FileType SM1809\nLocationName Roof\nLatitude 22.54.36S\nLongitude 043.10.30W\nFreqStart {low}\n"
        f"FreqStop {high}\nLevelUnits dBuV/m\nDate 2025-03-14\nDataPoints {points}\nDetector RMS\n\n"
    ) + "".join(
        f"{when:%H:%M:%S},{cells(sweep[:10])}{'; ' * multiscan},{cells(sweep[10:])}\n"
        for when, sweep in zip(WHEN, LEVELS, strict=True)
    )


def long_frame():
    columns = np.repeat(TIME, 20), np.tile(FREQ_HZ, 4) / 1e6, LEVELS.ravel()
    return pd.DataFrame(dict(zip(["Time", "Frequency (MHz)", "Level (dBm)"], columns, strict=True)))


def parquet(columns):
    pl.DataFrame({name: np.asarray(values) for name, values in columns.items()}).write_parquet(
        file := io.BytesIO()
    )
    return file.getvalue()


def npy(values):
    np.save(file := io.BytesIO(), values)
    return file.getvalue()


def trace(sweep=0, line="{hz:.0f},{db:.1f}\n"):
    points = zip(FREQ_HZ, LEVELS[sweep], strict=True)
    return "".join(line.format(hz=hz, khz=hz / 1e3, mhz=hz / 1e6, db=db) for hz, db in points)


DATED = {
    "fftw": (fftw_text(), "dB", "UTC"),
    "soapy as fftw": (fftw_text("soapy_power", "{}.000000"), "dB", "UTC"),
    "rf explorer": (rf_explorer(), "dBm", "local"),
    "rf explorer from python": (rf_explorer("%Y-%m-%d"), "dBm", "local"),
    "rf explorer with spaces": (rf_explorer().replace(",", " "), "dBm", "local"),
    "cef": (cef(), "dBuV/m", "local"),
    "cef of two bands": (cef(True), "dBuV/m", "local"),
    "cef with colons": (cef().replace("Start ", "Start: ").replace("Date ", "DATE: "), "dBuV/m", "local"),
    "long": (long_frame().to_csv(), "dBm", "local"),
    "long by frequency": (
        long_frame().sort_values("Frequency (MHz)", kind="stable").to_csv(),
        "dBm",
        "local",
    ),
    "long shuffled": (long_frame().sample(frac=1, random_state=0).to_csv(), "dBm", "local"),
    "long from a scanner": (
        long_frame().assign(Time=np.repeat(TIME, 20) + np.tile(np.arange(20) * 10**8, 4)).to_csv(),
        "dBm",
        "local",
    ),
    "long parquet": (parquet(long_frame()), "dBm", "local"),
    "wide parquet": (
        parquet({f"{hz:.0f}": LEVELS[:, k] for k, hz in enumerate(FREQ_HZ)} | {"__index_level_0__": TIME}),
        "dB",
        "local",
    ),
}


@pytest.mark.parametrize(("content", "unit", "zone"), DATED.values(), ids=DATED)
def test_formats_with_times(read, content, unit, zone, monkeypatch):
    log = read(content)
    assert_array_equal(log, LEVELS)
    assert_array_equal(log["time"], TIME)
    assert_array_equal(log["freq"], FREQ_HZ)
    assert (log.unit, log.timezone) == (unit, zone)
    if isinstance(content, str):
        assert read(gzip.compress(("\ufeff" + content.replace("\n", "\r\n\r\n")).encode())).identical(log)


@pytest.mark.parametrize("content", [rf_explorer(), cef(), long_frame().to_csv(), trace()], ids=range(4))
def test_semicolons_and_decimal_commas(read, content):
    assert read(content.replace(",", ";").replace(".", ",")).equals(read(content))


@pytest.mark.parametrize("block_bytes", [23, 2**21])
def test_binary_sweeps(read, monkeypatch, block_bytes):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    log = read(hackrf_binary(), recorded="2025-03-14T23:59:40", sweep_s="10s")
    assert_array_equal(log, LEVELS)
    assert_array_equal(log["freq"], (2400.5 + np.arange(20)) * 1e6)
    assert_array_equal(log["time"], TIME)
    assert read(hackrf_binary()).nominal_time == 1
    log = read(soapy_binary(offset_s=3600), timezone="Europe/Berlin")
    assert log.equals(read(fftw_text() if block_bytes > 100 else soapy_binary(), **{"timezone": "UTC"}))
    assert read(soapy_binary(), warns="UTC offset").timezone == "local"


def test_a_binary_run_that_was_cut_and_appended_to_loses_one_record(read):
    log = read(hackrf_binary()[:-9] + hackrf_binary(), warns="record at byte 600")
    expected = np.r_[LEVELS, LEVELS]
    expected[3, 15:] = np.nan
    assert_array_equal(log, expected)
    assert_array_equal(read(hackrf_binary()[:-1], warns="byte 600"), expected[:4])


@pytest.mark.parametrize("polars_from_bytes", [0, 2**30])
def test_fftw_text_in_blocks_and_with_lost_lines(read, monkeypatch, polars_from_bytes):
    monkeypatch.setattr(delimited, "POLARS_FROM_BYTES", polars_from_bytes)
    monkeypatch.setattr(source, "BLOCK_BYTES", 200)
    lines = fftw_text().splitlines()
    for lost in 38, 42, 47:
        log = read(lines[:lost] + lines[lost + 1 :], warns="line 35")
        assert_array_equal(log, np.where((np.arange(80) // 10 == 2).reshape(4, 20), np.nan, LEVELS))


@pytest.mark.parametrize(("hops", "overlap_hz"), [(1, 0), (3, 0), (3, 300_000)])
@pytest.mark.parametrize("stamp", ["%Y-%m-%d %H:%M:%S UTC", "%y%m%d%H%M%S"])
def test_fftw_matrix(saved, hops, overlap_hz, stamp):
    size, rate_hz = 512, 2_000_000
    freq_hz = 100e6 + np.arange(hops)[:, None] * (rate_hz - overlap_hz) + np.arange(size) * rate_hz / size
    power = np.random.default_rng(0).gamma(20, 1e-8, (3, hops, size))
    power[..., 256] = (power[..., 255] + power[..., 257]) / 2
    levels = (10 * np.log10(power)).astype(np.float32)
    met = (
        f"{hops * size} # frequency bins (columns)\n3 # scans (rows)\n100000000 # startFreq (Hz)\n"
        f"{int(freq_hz.max())} # endFreq (Hz)\n3906 # stepFreq (Hz)\n1 # effective integration time secs\n"
        f"10 # avgScanDur (sec)\n{WHEN[0]:{stamp}} # firstAcqTimestamp UTC\n"
        f"{WHEN[3]:{stamp}} # lastAcqTimestamp UTC\n"
    )
    paths = saved(levels.tobytes(), "matrix.bin"), saved(met, "matrix.met")
    log = bandcast.read(paths[0])
    assert log.equals(bandcast.read(paths[1]))
    assert_array_equal(log["time"], TIME[:3])
    true_bin = np.abs(log["freq"].values[:, None] - freq_hz.ravel()).argmin(axis=1)
    assert_allclose(log["freq"], freq_hz.ravel()[true_bin], rtol=0, atol=1)  # the .met file is in whole Hz
    assert_array_equal(log, levels.reshape(3, -1)[:, true_bin])
    assert np.diff(log["freq"]).max() < 1.5 * 3907
    assert log["hop"][-1] == hops - 1


def test_rf_explorer_dates_and_changes_of_setting(read, saved):
    content = (
        rf_explorer("%m/04/%Y")
        .replace(",00:00:", ",23:59:5")
        .replace(":500,", ":55,")
        .replace(":510,", ":56,")
    )
    assert read(content, warns="month first")["time"][0] == np.datetime64("2025-03-04T23:59:40")
    named = bandcast.read(saved(content, "RFExplorer_MultipleSweepData_2025_04_03_23_59_59.csv"))
    assert named["time"][0] == np.datetime64("2025-04-03T23:59:40")
    log = read(rf_explorer().replace(",.000,", ",.250,") + "4,3/15/2025,00:00:20,.000,\n", warns="line 11")
    assert_array_equal(log["time"], TIME + np.timedelta64(250, "ms"))
    early = rf_explorer().splitlines()[:5] + [f"{k}\t" + cells(LEVELS[k], "\t") for k in range(4)]
    assert_array_equal(read(early), LEVELS)


def test_cef_keeps_its_place(read):
    log = read(cef())
    assert (log.site, log.lat, log.lon) == ("Roof", pytest.approx(-22.91), pytest.approx(-43.175))


def test_long_tables_with_shared_stamps_gaps_and_elapsed_time(read):
    table = long_frame()
    assert_array_equal(read(table.assign(Time=START).to_csv()), LEVELS)
    assert_array_equal(read(table.drop([20, 79]).to_csv()).isnull().values.ravel().nonzero()[0], [20, 79])
    assert spectrum.revisit_s(read(table.assign(Time=np.arange(80) // 20 / 2).to_csv())) == 0.5
    assert read(table.to_csv()[:-4], warns="line 81, the last").count() == 79
    with pytest.raises(BandcastError, match="spreadsheet's date"):
        read(table.assign(Time=45730.5).to_csv())
    with pytest.raises(BandcastError, match="several places"):
        read(table.assign(site=["a", "b"] * 40).to_csv())


def test_a_row_cut_inside_its_frequency_makes_no_bin(read):
    lines = long_frame().to_csv(index=False).splitlines(keepends=True)
    lines[30] = lines[30][: lines[30].index(",") + 3] + "\n"
    log = read("".join(lines), warns="line 31, which is cut off")
    assert (log.shape, log.count()) == ((4, 20), 79)


TRACES = {
    "tinysa in hz": trace(line="{hz:.0f}, {db:7.2f}\r\n"),
    "tinysa in mhz": trace(line="{mhz:.6f},{db:.3f} \r\n"),
    "rf explorer": trace(line="{mhz:.3f}\t{db:.1f}\n"),
    "rf explorer, all commas": trace(line="{mhz:.3f},{db:.1f}\r\n").replace(".", ","),
    "spaces": "# freq level\n" + trace(line=" {hz:.6e}  {db:.1f}\n"),
    "downward": "".join(reversed(trace().splitlines(keepends=True))),
    "units in cells": "Site,Roof\n\n" + trace(line="{mhz} MHz,{db:.1f} dBm\n"),
    "row numbers": ",Frequency (kHz),Power\n" + trace(line="7,{khz},{db:.1f}\n"),
    "level first": "dBm,MHz\n" + trace(line="{db:.1f},{mhz}\n"),
    "sennheiser": "RFUnit;dBm\nFrequency Range [kHz];433000;435375;20\nFrequency;RF level (%);RF level\n"
    + trace(line="{khz:.0f};;{db:.1f}\n"),
    "fieldfox": "! FILETYPE CSV\n! DATA Freq,SA Clear-Write\n! FREQ UNIT Hz\n! DATA UNIT dBm\nBEGIN\n"
    + trace()
    + "END\n",
    "parquet": parquet({"freq": FREQ_HZ, "level": LEVELS[0]}),
}


@pytest.mark.parametrize("content", TRACES.values(), ids=TRACES)
def test_traces(read, content):
    log = read(content)
    assert_array_equal(log, LEVELS[:1])
    assert_array_equal(log["freq"], FREQ_HZ)
    assert log.nominal_time == 1


def test_several_traces_or_sweeps_in_one_file(read):
    two = trace(line="{hz:.0f},-50.125 {db:.1f}\n")
    assert (read(two, warns="2 traces") == -50.125).all()
    assert_array_equal(read(two, channel=1), LEVELS[:1])
    assert_array_equal(read(trace(0) + trace(1)), LEVELS[:2])


def test_a_converted_trace_keeps_its_unit_and_its_lack_of_times(saved):
    paths = [saved(f"Y Axis Units,{unit}\nDATA\n" + trace(), f"{unit}.csv") for unit in ("dBuV", "dBm")]
    bandcast.convert(paths[0], copy := paths[0].with_name("copy.csv"))
    assert (bandcast.read(copy).unit, bandcast.read(copy).nominal_time) == ("dBuV", 1)
    with pytest.raises(BandcastError, match="cannot be one log"):
        bandcast.read(paths)


@pytest.mark.parametrize(
    ("heading", "levels", "expected_db", "unit"),
    [
        ("Power (mW)", [1e-6, 10, 0], [-60, 10, np.nan], "dBm"),
        ("Power [W]", [1e-9, 1, 0.1], [-60, 30, 20], "dBm"),
        ("Level (µV)", [1, 10, 1000], [0, 20, 60], "dBuV"),
        ("Level (V)", [-70, -71, -72], [-70, -71, -72], "dB"),  # vertically polarised
        ("Level (dB uV)", [1, 10, 20], [1, 10, 20], "dBuV"),
        ("Level (dBuV)", [1, 10, 20], [1, 10, 20], "dBuV"),
    ],
)
def test_watts_and_volts_become_db(read, heading, levels, expected_db, unit):
    table = pd.DataFrame({"Frequency (Hz)": FREQ_HZ[:3], heading: levels})
    for content in table, table.assign(time="2025-03-14 22:00:00")[["time", *table]]:
        log = read(content.to_csv(index=False))
        assert_allclose(log[0], expected_db, atol=1e-5)
        assert log.unit == unit


@pytest.mark.parametrize("line", ["n/a,-70.5", ",-70.5", "-----,-----"])
def test_a_damaged_first_point_does_not_cost_the_heading(read, line):
    log = read(f"Frequency (kHz),Level (dBm)\n{line}\n" + trace(line="{khz},{db}\n"), warns="line 2,")
    assert_array_equal(log["freq"], FREQ_HZ)
    assert log.unit == "dBm"


@pytest.mark.parametrize(("first", "separator"), [(30_000, ","), (470_000, ";")])
def test_whole_numbers_that_fit_two_units_are_refused(read, first, separator):
    with pytest.raises(BandcastError, match=f"{first} needs a unit"):
        read([f"{first + 25 * step}{separator}-70.5" for step in range(9)])


def test_a_time_in_parquet_never_wraps_around(read):
    time = np.array(["2025-03-14", "9999-12-31"], "M8[us]")
    for levels in {"freq": [433e6] * 2, "level": [-70, -71]}, {"433000000": [-70, -71]}:
        with pytest.raises(BandcastError, match="row 2, column 'time': the time is not in the years"):
            read(parquet({"time": time, **levels}))


def test_a_panic_in_parquet_shows_only_its_error(read, monkeypatch, capfd):
    content, collect = parquet({"freq": FREQ_HZ, "level": LEVELS[0]}), pl.LazyFrame.collect

    def panic(table):
        if "level" in table.collect_schema():
            os.write(2, b"thread panicked")
            raise pl.exceptions.PanicException
        return collect(table)

    monkeypatch.setattr(pl.LazyFrame, "collect", panic)
    with pytest.raises(BandcastError, match="damaged"):
        read(content)
    os.write(2, b"heard again")
    assert capfd.readouterr().err == "heard again"


def test_a_damaged_trace_gains_no_bin(read):
    for old, new in [("433500000", "4335000"), ("433000000", "33000000"), ("435375000", "4353750001")]:
        log = read(trace().replace(old, new), warns="out of line")
        assert_array_equal(log["freq"], FREQ_HZ[int(old) != FREQ_HZ])
    assert read(trace().replace("-69.4", "", 1))[0, 0].isnull()
    assert read(trace().replace("-69.4", "#DIV/0!", 1), warns="line 1,").shape == (1, 19)
    assert read(trace()[:-3], warns="cut off").shape == (1, 19)
    with pytest.raises(BandcastError, match="433 needs a unit"):
        read("Frequency,Level\n" + trace(line="{mhz},{db}\n"))


@pytest.mark.parametrize(
    ("name", "bins", "ends_hz", "first_db", "unit"),
    [
        ("tinysa-one-trace", 450, [1e6, 900e6], -3.53, "dB"),
        ("tinysa-two-traces", 450, [2394e6, 2401e6], -124.438, "dB"),
        ("keysight-e4411b", 401, [500e6, 1e9], 3.7123, "dB"),
        ("keysight-n9038a", 1001, [30e6, 300e6], 12.7683, "dBuV"),
        ("keysight-n9340b", 461, [100e3, 30e6], -43.73, "dBm"),
    ],
)
def test_measured_traces(shared, name, bins, ends_hz, first_db, unit):
    log = bandcast.read(shared / f"data/native/{name}.csv", channel=0)
    assert (log.shape, log.count(), log["freq"][[0, -1]].values.tolist()) == ((1, bins), bins, ends_hz)
    assert (log.item(0), log.unit) == (pytest.approx(first_db, abs=1e-4), unit)


@pytest.mark.parametrize("names", ["SA_{when:%y%m%d_%H%M%S}.csv", "scan{number}.csv", "{reverse}.csv"])
def test_a_folder_of_traces_is_one_log(cli, tmp_path, names):
    (folder := tmp_path / "walk").mkdir()
    (folder / "notes.txt").write_text("Gain 20")
    for k, when in enumerate(WHEN):
        title = f" {when:%m/%d/%y   %H:%M:%S},A:\\TRACE.CSV\n" * ("reverse" in names)
        (folder / names.format(when=when, number=8 + k, reverse=9 - k)).write_text(title + trace(k))
    options = ["--recorded", "2025-03-14T23:59:40", "--sweep-time", "10s"] * ("number" in names)
    assert "notes.txt: skipped" in cli("convert", folder, "-o", "walk.nc", *options).err
    log = bandcast.read("walk.nc")
    assert_array_equal(log, LEVELS)
    assert_array_equal(log["time"], TIME)
    assert "also an input" in cli("convert", folder, "-o", next(folder.glob("*.csv"))).err


MATRICES = {
    "plain": [cells(sweep) for sweep in LEVELS],
    "numpy": ["# levels", *(cells(sweep, "  ") for sweep in LEVELS), ""],
    "pandas": pd.DataFrame(LEVELS).to_csv(sep=";", decimal=","),
    "named columns": pd.DataFrame(LEVELS).add_prefix("ch").to_csv(index=False),
    "npy": npy(LEVELS),
    "npy by column": npy(np.asfortranarray(LEVELS, ">f8")),
}


@pytest.mark.parametrize("content", MATRICES.values(), ids=MATRICES)
def test_a_matrix_takes_its_axes_from_options(cli, saved, read, content):
    options = "--freqs", "433M:435.375M", "--recorded", "2025-03-15T00:59:40", "--timezone", "Europe/Berlin"
    assert cli("convert", saved(content), *options, "--sweep-time", "10s", "-o", "out.parquet").code == 0
    log = bandcast.read("out.parquet")
    assert log.equals(spectrum.build(LEVELS, time=TIME, freq_hz=FREQ_HZ))
    assert log.timezone == "UTC"
    assert_array_equal(read(content, freqs_hz=FREQ_HZ[::-1]), LEVELS[:, ::-1])
    with pytest.raises(BandcastError, match="--freqs"):
        read(content)


def test_a_matrix_with_times_or_a_damaged_row(read):
    log = read(pd.DataFrame(LEVELS, WHEN).add_prefix("ch").to_csv(), freqs_hz=(433e6, 435.375e6))
    assert log.equals(spectrum.build(LEVELS, time=TIME, freq_hz=FREQ_HZ))
    lines = MATRICES["plain"]
    log = read([lines[0], lines[1][:30], *lines[2:]], freqs_hz=FREQ_HZ, warns="line 2")
    assert_array_equal(log, np.where(np.arange(4)[:, None] == 1, np.nan, LEVELS))


def test_a_pickle_is_never_loaded(read):
    with pytest.raises(BandcastError, match="object, not a matrix"):
        read(npy(np.array([[{}]])), freqs_hz="1M:2M")


@pytest.mark.parametrize("form", ["wide", "words", "long"])
def test_a_table_of_occupancy_is_its_own_detection(read, form):
    busy = np.random.default_rng(0).random((200, 5)) < [0, 0.1, 0.5, 0.97, 1]
    table = pd.DataFrame(busy, pd.date_range(START, periods=200, freq="s", name="time"), FREQ_HZ[:5])
    if form == "long":
        table = table.rename_axis(columns="freq").stack().rename("busy")
    log = read((table if form == "words" else table.astype(int)).to_csv())
    assert_array_equal(bandcast.busy(log), busy)
    assert_allclose(bandcast.noise_floor(log).threshold_db(), 0.5)


FUZZED = {
    name: content for name, (content, *_) in DATED.items() if name in ("fftw", "rf explorer", "cef", "long")
}
FUZZED |= {
    "hackrf": hackrf_binary(),
    "soapy": soapy_binary(),
    "trace": trace(),
    "headed trace": TRACES["sennheiser"],
}
FUZZED |= {
    "matrix": "\n".join(MATRICES["plain"]),
    "matrix npy": npy(LEVELS),
    "parquet": DATED["wide parquet"][0],
}


def damaged(saved, name, edits):
    """The result, or None for a refusal in one sentence."""
    data = FUZZED[name].encode() if isinstance(FUZZED[name], str) else FUZZED[name]
    for place, size, insert in edits:
        data = data[: (at := place * len(data) // 1000)] + insert + data[at + size :]
    with warnings.catch_warnings(action="ignore", category=bandcast.BandcastWarning):
        try:
            return bandcast.read(saved(data), freqs_hz="433M:435.375M" if "matrix" in name else None)
        except BandcastError as error:
            assert "scan.csv" in str(error) and "\n" not in str(error)
    return None


INSERTS = st.binary(max_size=8) | st.text('0159,.-e\n\r"; #:', max_size=8).map(str.encode)
EDITS = st.tuples(st.integers(0, 1000), st.integers(0, 30), INSERTS)


@settings(max_examples=300)
@given(name=st.sampled_from(list(FUZZED)), edits=st.lists(EDITS, min_size=1, max_size=4))
def test_damage_gives_a_result_or_an_error(saved, name, edits):
    log = damaged(saved, name, edits)
    assert log is None or (not np.isinf(log.values).any() and np.isfinite(log["freq"].values).all())


@settings(max_examples=150)
@given(
    name=st.sampled_from(["fftw", "rf explorer", "hackrf", "soapy", "trace"]),
    place=st.integers(0, 1000),
    size=st.integers(1, 100),
)
@example(name="soapy", place=825, size=41)
@example(name="trace", place=772, size=4)
def test_lost_bytes_never_shift_the_axis(saved, name, place, size):
    if (log := damaged(saved, name, [(place, size, b"")])) is not None:
        freq_hz = (2400.5 + np.arange(20)) * 1e6 if name == "hackrf" else FREQ_HZ
        nearest = abs(log["freq"].values[:, None] - freq_hz).argmin(1)
        off_hz = abs(log["freq"].values - freq_hz[nearest])
        # A trace's frequencies may be rounded, so the one at the cut may lie up to a tenth of a step off.
        assert np.count_nonzero(off_hz) <= (name == "trace") and off_hz.max() < 12.5e3
        truth = LEVELS[:, nearest]
        strays = ~np.isnan(log.values) & ~(log.values[:, None] == truth).any(axis=1)
        # No reader could tell the numbers at the cut from true ones, or two records that fused into one.
        assert strays.sum() <= (5 if name == "hackrf" else 2)


def test_a_lost_row_under_a_shared_stamp_shifts_no_level(saved):
    levels = -np.arange(36.0).reshape(6, 6) - 50
    levels[[0, 2, 3], [2, 4, 1]] = np.nan
    rows = [
        f"2025-03-14 22:00:0{sweep // 3},{100_000_000 + 1000 * column},{level}"
        for (sweep, column), level in np.ndenumerate(levels)
        if not np.isnan(level)
    ]
    with warnings.catch_warnings(action="ignore", category=bandcast.BandcastWarning):
        log = bandcast.read(saved("\n".join(["time,frequency,level", *rows, ""])))
    np.testing.assert_array_equal(log, levels)
