import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import bandcast
from bandcast import BandcastError, files
from bandcast.io import tables
from bandcast.io.tables import Column, delimited
from bandcast.io.tables.header import Header

COLUMNS = {
    "time": Column("time", "timestamp", required=False),
    "site": Column("text", "name"),
    "freq_hz": Column("hz", "frequency"),
    "power_db": Column("number", "level", blanks=True),
}
CLEAN = (
    "time,site,freq_hz,power_db\n2025-01-31T18:00:00,Köln,433920000,-80.5\n2025-01-31T18:00:10,b,868100000,\n"
)
EXPECTED = pd.DataFrame(
    {
        "time": np.array(["2025-01-31T18:00:00", "2025-01-31T18:00:10"], "M8[ns]"),
        "site": ["Köln", "b"],
        "freq_hz": [433.92e6, 868.1e6],
        "power_db": [-80.5, np.nan],
    }
)


@pytest.fixture(params=["csv", "polars"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "POLARS_FROM_BYTES", 0 if request.param == "polars" else 2**30)

    def read(content, columns=COLUMNS, **options):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return tables.read(tmp_path / "t.csv", columns, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        gzip.compress(CLEAN.encode(), mtime=0),
        "\ufeffSurvey of each site, 2025\r\n\r\n" + CLEAN.replace("\n", "\r\n,,,\r\n"),
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",\n", ",nan\n").replace(",", "   "),
        CLEAN.replace("_hz,power_db", ",level\n,,MHz,dB").replace("920000", ".92").replace("100000", ".1"),
        "# " + CLEAN + "# the end\n" + CLEAN.splitlines()[0],
        "Date;Time;NAME;Frequency (MHz);Level [dBm];Note\n31.01.2025;18:00:00;Köln;433,92;-80,5;x\n"
        "31.01.2025;18:00:10;b;868,1;n/a",
        ',Level,Freq,Site,Timestamp\n0,-80.5 dB,433.92 MHz,"Köln",1/31/2025 6:00 PM\n'
        "1,,868100k,b,1/31/2025 6:00:10 PM\n",
        CLEAN.replace("freq_hz", "FreqkHz")
        .replace("433920000", '"433,920.0"')
        .replace("868100000", '"868,100"'),
    ],
    ids=range(11),
)
def test_a_table_as_people_save_it(read, content):
    pd.testing.assert_frame_equal(read(content).frame(), EXPECTED)


def test_parquet(read, tmp_path):
    columns = {name.upper(): EXPECTED[name].to_numpy() for name in EXPECTED}
    pl.DataFrame(columns | {"SITE": ["Köln", "b"], "more": [[1], [2]]}).write_parquet(tmp_path / "t.parquet")
    content = (tmp_path / "t.parquet").read_bytes()
    for packed in content, gzip.compress(content):
        pd.testing.assert_frame_equal(read(packed).frame(), EXPECTED)
    with pytest.raises(BandcastError, match="damaged"):
        read(content[:-9])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("site,level\na,1\n", "line 1 has no column freq_hz or frequency"),
        ("a,b\n1,2\n", "no line names the columns site, freq_hz, power_db"),
        ("site,freq,level\n", "no rows"),
        ("site,freq,level\na,433.92,1\n", r"line 2, column 'freq': 433.92 needs a unit"),
        ("Title\nsite,freq,level\n\na,1M,1\nb,high,1\n", "line 5, column 'freq': 'high' is not a frequency"),
        ("site,freq,level\na,1M,-80,5\n", "line 2 has more than 3 cells"),
        ("site,freq,level\na,1M,1\n,1M,1\n", "line 3, column 'site': the value is missing"),
        ('site,freq_khz,level\na,"433,920",1\n', "decimals or thousands"),
        (CLEAN.replace("2025-01-31T", "01/02/2025 "), "day cannot be told from the month"),
        (CLEAN.replace(":10,", ":10Z,"), "line 2, .* names no zone"),
        (CLEAN.replace("18:00:10", "28:00:10"), "line 3, .* is not a time"),
    ],
)
def test_errors_name_the_place_and_the_cause(read, content, message):
    with pytest.raises(BandcastError, match=r"t\.csv: .*" + message):
        read(content)


def test_time_zones_and_seconds(read):
    table = read(CLEAN, timezone="Europe/Berlin")
    assert table.utc
    assert table["time"][0] == np.datetime64("2025-01-31T17:00")
    for content in ["t (ms)\n1500\n", "t_s\n1,5\n", "t\n00:00:01.5\n", "T\n1970-01-01 00:00:01.5\n"]:
        assert read(content, {"t_s": Column("seconds")})["t_s"].tolist() == [1.5]


def test_tables_without_a_header(read):
    columns = {"slot": Column("number", required=False), "channel": Column("number")}
    layouts = [["channel"], ["slot", "channel"]]
    for content in [
        "7\n\n3\n",
        "My hops\n7\n3",
        "0,7\n1,3\n",
        "0;7\n1;3\n",
        " 0  7\n 1  3\n",
        "channel\n7\n3\n",
    ]:
        assert read(content, columns, headerless=layouts)["channel"].tolist() == [7, 3]
    for content, message in [("7,5\n3,5\n", "one number or two"), ("ch,n\n0,1\n", "no line names")]:
        with pytest.raises(BandcastError, match=message):
            read(content, columns, headerless=layouts)


def test_text_in_csv_cannot_become_a_formula(read):
    names = ["=1+1", "@SUM(A1)", "-2+3", "+A1", "a;=1", "-85.5", "plain-text"]
    content = files.csv_text(pd.DataFrame({"site": names, "=level": -1.5}))
    assert content.splitlines() == [
        "site,'=level",
        *(f"{name},-1.5" for name in ["'=1+1", "'@SUM(A1)", "'-2+3", "'+A1", "a;'=1", "-85.5", "plain-text"]),
    ]
    assert read(content, {"site": Column("text")})["site"][:4].tolist() == names[:4]


CELL = st.sampled_from(
    ["1", " 2.5", "-3e1 ", "", "nan", "1,5", '"4"', "7 dB", "1.234", "1.234,5", "x", "# a", "b"]
)


@settings(max_examples=40)
@given(rows=st.lists(st.lists(CELL, max_size=3), min_size=1, max_size=4), separator=st.sampled_from(",;"))
def test_long_and_short_tables_are_read_alike(saved, rows, separator):
    path = saved([separator.join(row) for row in [["a", "b"], *rows]])
    columns, results = {"a": Column("number", blanks=True), "b": Column("text", blanks=True)}, []
    for from_bytes in 0, 2**30:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(delimited, "POLARS_FROM_BYTES", from_bytes)
            try:
                table = tables.read(path, columns)
                results.append(table.frame().set_index(table.line).to_csv())
            except BandcastError as error:
                results.append(str(error))
    assert results[0] == results[1]


def test_the_total_under_a_plan_is_no_channel(saved):
    lines = ["name,freq (MHz),width (kHz)", "gate,433.92,25", "pump,434.1,25"]
    with pytest.warns(bandcast.BandcastWarning, match="line 4, which is a total"):
        assert list(bandcast.plan(saved([*lines, "Total,868.02,50"])).names) == ["gate", "pump"]
    assert "Total" in bandcast.plan(saved([*lines, "Total,434,500"])).names


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_samples_are_not_taken_for_a_table(read, dtype):
    samples = np.random.default_rng(0).normal(127, 10, 4000).astype(dtype)
    with pytest.raises(BandcastError, match="not a table"):
        read(samples.tobytes())


@given(rows=st.lists(st.lists(CELL, min_size=1, max_size=3), min_size=1, max_size=3))
@example(rows=[["1", " 2.5"], ["x", ""]])
@example(rows=[["1", "2"], ["a", "b"], ["", ""]])
@example(rows=[["1"], ["2", "3", "4"]])
def test_splitting_agrees_with_the_csv_module(rows):
    body, header = "".join(";".join(row) + "\n" for row in rows).encode(), Header(1, ";", ["a", "b"], {})
    if found := delimited._split_cells(body, header, 1):
        line, cells = delimited._any_cells("", body, header, 1)
        assert (found[0].tolist(), found[1]) == (line.tolist(), cells)


def test_a_plan_in_a_file_loads_no_pandas(saved):
    path = saved(["name,freq (MHz),width (kHz)", "gate,433.92,25"])
    script = "import sys, bandcast; print(len(bandcast.plan(sys.argv[1])), 'pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "1 False\n"
