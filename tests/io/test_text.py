"""Files as people save them, and files that are damaged."""

import re
import warnings

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import bandcast
from bandcast import BandcastError
from bandcast.io.parsing import lines as line_parser
from bandcast.io.parsing import rows
from bandcast.io.parsing.text import decode, decode_lines

TABLE = """time,433000000,433500000,434000000
2025-03-14T22:00:00,-70.5,-61.25,-72.5
2025-03-14T22:00:10,-71.5,,-73.5
2025-03-14T22:00:20,-72.5,-63.25,-74.5
"""


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def quoted(text):
    return each_line(lambda line: ",".join(f'"{field.strip()}"' for field in line.split(",")))(text)


SAVED_AS = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "quotes": quoted,
    "quoted decimal commas": lambda text: quoted(text).replace(".", ","),
    "titles": lambda text: "sep=,\nRoof, 14 March 2025\nGain,20\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n  \n,,,\n"),
    "padding": each_line(lambda line: line + ",,"),
    "capitals": str.upper,
    "minus sign": lambda text: re.sub(r"(?<=[ ,])-", "−", text),
    "thousands": lambda text: re.sub(r"(\d+)(\d{3})(\d{3})\b", r"\1.\2.\3", text.replace(",", ";")),
    "day first": lambda text: text.replace("2025-03-14", "14/03/2025"),
    "month first": lambda text: re.sub(r"22(:\d\d:\d\d)", r"10\1 PM", text.replace("2025-03-14", "3/14/25")),
    "dotted date": lambda text: text.replace("2025-03-14", "14.3.2025"),
    "month name": lambda text: text.replace("2025-03-14", "14-Mar-2025"),
}


@pytest.mark.parametrize("change", SAVED_AS.values(), ids=SAVED_AS)
def test_the_dialect_does_not_matter(read, rtl_power, change):
    for text in (TABLE, "\n".join(rtl_power().lines) + "\n"):
        assert read(change(text)).identical(read(text))


@pytest.mark.parametrize(
    "header",
    [
        "Time,433 MHz,433.5MHz,0.434 GHz",
        "timestamp,433M,433500k,434000000 Hz",
        ",4.33e8,4.335E+08,434000000.0",
        'Zeit,"433,000,000","433,5 MHz",434 [MHz]',
    ],
)
def test_headings(read, header):
    assert read([header, *TABLE.splitlines()[1:]]).identical(read(TABLE))


def test_date_and_time_in_two_columns_and_row_numbers(read):
    assert read(TABLE.replace("time", "Date,Time").replace("T22", ",22")).identical(read(TABLE))
    assert read("," + TABLE.replace("\n2", "\n7,2")).identical(read(TABLE))


def test_columns_and_rows_in_another_order(read):
    header, *lines = [",".join(np.array(line.split(","))[[0, 3, 1, 2]]) for line in TABLE.splitlines()]
    assert read([header, *lines[::-1]]).identical(read(TABLE))


def test_joined_tables_keep_their_own_headers(read):
    log = read(TABLE + "\ufeff" + TABLE.replace(",43", ",86").replace("T22", "T23"))
    assert_array_equal(log[:3, :3], read(TABLE))
    assert_array_equal(log[3:, 3:], read(TABLE))
    assert (log.count(), log["freq"][3]) == (16, 863e6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2025-03-14", "01/02/2025", "day cannot be told from the month"),
        ("433500000", "433.5", "'433.5' needs a unit"),
        ("433500000", "433000000", "433 MHz appears more than once"),
        ("434000000", "notes", "'notes' is not a frequency"),
        ("2025-03-14T22:00:", "", "line 2 .* does not start with a time"),
        (".", ",", "line 2 .* one level for each frequency"),
        ("-7", "minus 7", "on line 2 .* is not a number"),
    ],
)
def test_what_is_ambiguous_is_named(read, old, new, message):
    with pytest.raises(BandcastError, match=f"scan.csv: .*{message}"):
        read(TABLE.replace(old, new))


def test_a_bad_cell_or_row_costs_only_itself(read):
    clean = read(TABLE)
    assert read(TABLE.replace(",,", ",#DIV/0!,"), warns="'#DIV/0!' on line 3").identical(clean)
    assert read(TABLE + "Mean,-71,-62,-73\n", warns="line 5").identical(clean)
    assert read(TABLE.replace(",,", ","), warns="line 3").identical(clean[[0, 2]])
    assert read(TABLE[:-4], warns="line 4").identical(clean[:2])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "slot,channel\n11,3\n12,7\n",
        "0.5,3\n1.5,7\n",
        "0,-70\n1,-71\n2,-70\n",
        "freq,bandwidth\n433920000,200\n434920000,200\n",
        "-70,-71\n-72,-73\n",
        "Sweep,Date,Time,Milliseconds,0433.050\n0,3/14/2025,22:00:00,.123,-70\n",
    ],
)
def test_other_formats_are_refused(read, text):
    with pytest.raises(BandcastError, match=r"scan.csv: it is (empty|in no format)"):
        read(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Gain,20\ntime,level\n2025-03-14T22:00:00,-70\n", "none for the frequency"),
        ("time,freq,reading\n2025-03-14T22:00:00,433920000,-70\n", "none for the level"),
        ("time,freq,a (dBm),b (dBm)\n2025-03-14T22:00:00,433920000,-70,-71\n", "none for the level"),
        ("Zeit,freq,level\n2025-03-14T22:00:00,433920000,-70\n", "none for the time"),
        ("45730,0.916667,88000000,90000000,1000000,64,-40,-41\n" * 3, "45730, which may be a spreadsheet's"),
        (
            "Zeit;433000000;434000000\n45730,9167;-70;-71\n45730,9168;-70;-71\n",
            "line 2 starts with 45730,9167",
        ),
        ("time,oops,434000000\n2025-03-14T22:00:00,1,0\n", "the heading 'oops' is not a frequency"),
        ("time,,434000000\n2025-03-14T22:00:00,-70,-71\n", "the heading '' is not a frequency"),
        ("Zeit,433000000,434000000\n0.5,-70,-71\n1.5,-70,-71\n", "line 1 names frequencies"),
        ("Frequency (MHz),Level (dBm)\n", "no line under its header"),
        ("time,,434000000\n1741989600,-70,-71\n", "the heading '' is not a frequency"),
        ("time,4x3000000,434000000\n2025-03-14T22:00:00,1,0\n", "the heading '4x3000000' is not a frequency"),
    ],
)
def test_a_table_that_nearly_fits_is_told_why(read, text, cause):
    with pytest.raises(BandcastError, match=cause):
        read(text)


def test_a_lone_heading_in_dbm_is_the_level(read):
    log = read("time;Frequency (MHz);Gain (dB);Pegel (dBm)\n2025-03-14T22:00:00;433,92;20;-70,5\n")
    assert (log.item(), log.attrs["unit"], log["freq"].item()) == (-70.5, "dBm", 433.92e6)


FIELDS = st.one_of(
    st.floats(-200, 200, width=32).map(lambda value: str(np.float32(value))),
    st.sampled_from(["", " ", "nan", "-inf", "-1.#J", "-NaN", "1e5", "-2.5E-03", " -30.94", "7.", ".5", "-"]),
    st.text("0123456789.-e+#n ", max_size=5),
)


@settings(max_examples=400)
@given(
    lines=st.lists(
        st.lists(FIELDS, min_size=1, max_size=4) | st.sampled_from(["", "a,note"]), min_size=1, max_size=6
    ),
    separator=st.sampled_from(",;"),
    end=st.sampled_from(["\n", "\r\n"]),
    heads=st.integers(0, 1),
)
def test_the_quick_parsers_agree_with_python(lines, separator, end, heads):
    cells = [[line] if isinstance(line, str) else [f"long stamp {len(line)}", *line] for line in lines]
    block = "".join(separator.join(line) + end for line in cells)
    block = (block.replace(".", ",") if separator == ";" else block).encode()
    layout = line_parser.Layout(separator, 1, heads)
    slow = line_parser._parse(block, layout)
    for compiled in (True, False):
        fast = next(rows.batches("", line_parser._parts(block, layout, compiled=compiled)))
        assert_array_equal(fast.stamps[fast.stamp], slow.stamps[slow.stamp])
        for name in ("line", "count", "filled", "levels", "unreadable", "remarks", "n_lines"):
            assert_array_equal(getattr(fast, name), getattr(slow, name))
        np.testing.assert_allclose(fast.heads, slow.heads, rtol=1e-15)


def test_numpy_takes_plain_lines():
    layout = line_parser.Layout(";", 2, 1)
    found = line_parser._load(b"1; 2;5; -1,5;-inf\r\n1; 2;6;nan;2e1\n1; 3;7;3;4", layout)
    assert_array_equal(found.stamps[found.stamp], [b"1; 2", b"1; 2", b"1; 3"])
    assert_array_equal(found.heads, [[5, 6, 7]])
    assert_array_equal(found.levels, [-1.5, np.nan, np.nan, 20, 3, 4])


def test_large_files_take_the_compiled_scanner(read, hackrf, monkeypatch):
    truth = hackrf()
    monkeypatch.setattr(line_parser, "_COMPILED_FROM_BYTES", 0)
    monkeypatch.setattr(line_parser, "_parse", None)
    assert_array_equal(read(truth.lines), truth.levels)


EDITS = st.lists(
    st.tuples(
        st.floats(0, 1),
        st.integers(0, 30),
        st.binary(max_size=3) | st.text('0159,.-e\n\r"; ', max_size=4).map(str.encode),
    ),
    min_size=1,
    max_size=4,
)


@settings(max_examples=300)
@given(kind=st.integers(0, 2), edits=EDITS)
def test_damage_gives_a_result_or_an_error(saved, rtl_power, hackrf, kind, edits):
    data = [TABLE, "\n".join(rtl_power(2, 2, crop=0.3).lines), "\n".join(hackrf(2, 1).lines)][kind].encode()
    for place, size, insert in edits:
        at = int(place * len(data))
        data = data[:at] + insert + data[at + size :]
    with warnings.catch_warnings(action="ignore", category=bandcast.BandcastWarning):
        try:
            log = bandcast.read(saved(data))
        except BandcastError as error:
            assert "scan.csv" in str(error) and "\n" not in str(error)
        else:
            assert not np.isinf(log).any() and np.isfinite(log["freq"]).all()


@settings(max_examples=200)
@given(use_hackrf=st.booleans(), place=st.floats(0, 1), size=st.integers(1, 300))
@example(use_hackrf=True, place=0.3125, size=6)
def test_lost_bytes_never_shift_the_axis(saved, rtl_power, hackrf, use_hackrf, place, size):
    truth = hackrf(6, 1) if use_hackrf else rtl_power(6)
    text = "\n".join(truth.lines) + "\n"
    at = int(place * len(text))
    with warnings.catch_warnings(action="ignore", category=bandcast.BandcastWarning):
        log = bandcast.read(saved(text[:at] + text[at + size :]))
    assert_array_equal(log["freq"], truth.freq_hz)
    # Two rows may fuse into one that no reader could tell from a true one.
    strays = ~np.isnan(log.values) & ~(log.values[:, None] == truth.levels).any(axis=1)
    assert np.unique(strays.nonzero()[0] * 100 + log["hop"].values[strays.nonzero()[1]]).size <= 1


@given(
    st.lists(st.sampled_from([b"1", b"\r", b"\n", b"\0", b"\f", b"\xc3", "\ufeff".encode()])).map(b"".join)
)
def test_lines_decode_at_once_as_they_do_one_by_one(content):
    assert decode_lines(content) == [decode(line) for line in content.splitlines()]
