"""Text that comes in pieces gives what `bandcast.read` makes of the whole."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bandcast
from bandcast import BandcastError, errors
from bandcast.live import lines
from bandcast.live.engine import Engine
from bandcast.live.options import Options


def levels(rng, count, separator=", "):
    return separator.join(f"{db:.2f}" for db in rng.normal(-50, 5, count))


def rtl_power(lows_mhz=(88, 90, 92), sweeps=range(6)):
    rng, rows = np.random.default_rng(0), []
    for sweep in sweeps:
        for low in lows_mhz:
            own = levels(rng, 8)
            edges = f"{low}000000, {low + 2}000000"
            rows.append(f"2025-01-01, 10:00:{sweep:02}, {edges}, 250000.00, 10, {own}, {own.split()[-1]}\n")
    return rows


def hackrf():
    """36 rows a sweep, and a new stamp every 32 rows."""
    rng, lows = np.random.default_rng(1), [20 * step + part for step in range(9) for part in (0, 10, 5, 15)]
    return [
        f"2025-01-01, 10:00:00.{row // 32 * 6000:06}, {low * 10**6}, {(low + 5) * 10**6}, 1000000.00, 20, "
        f"{levels(rng, 5)}\n"
        for row, low in enumerate(lows * 4)
    ]


def wide():
    rng = np.random.default_rng(2)
    rows = [f"2025-01-01T10:00:0{sweep};{levels(rng, 3, ';').replace('.', ',')}\r\n" for sweep in range(5)]
    return ["\ufeffRoof survey\r\n", "\r\n", "time;433,1 MHz;433,2 MHz;433,3 MHz\r\n", *rows]


LOGS = {
    "rtl_power": rtl_power(),
    "one hop": rtl_power([88]),
    "falling ranges": rtl_power([400, 402, 88, 90]),
    "a lost first hop": rtl_power()[:9] + rtl_power()[10:],
    "a lost last hop": rtl_power()[:8] + rtl_power()[9:],
    "joined mid-sweep": rtl_power()[1:],
    "chatter": ["Found 1 device(s):\n", "  0:  Realtek, RTL2838UHIDIR, SN: 00000001\n", *rtl_power()],
    "hackrf_sweep": hackrf(),
    "wide": wide(),
}


def followed(pieces):
    assembler, engine = lines.Assembler("scan"), Engine(Options())
    for part in [part for piece in pieces for part in assembler.add(piece)] + assembler.flush():
        engine.take(lines.parse("scan", part, None), one_stamp=part.stamp is not None)
    return engine.history.latest()


@pytest.mark.parametrize("name", LOGS)
@settings(max_examples=5)
@given(cuts=st.lists(st.integers(0, 1000), max_size=12))
def test_any_pieces_give_the_whole(name, cuts, tmp_path_factory):
    text, path = "".join(LOGS[name]).encode(), tmp_path_factory.mktemp("log") / "scan.csv"
    path.write_bytes(text)
    edges = [0, *sorted(cut * len(text) // 1000 for cut in cuts), len(text)]
    whole, live = bandcast.read(path), followed(map(text.__getitem__, map(slice, edges, edges[1:])))
    np.testing.assert_array_equal(live, whole)
    np.testing.assert_array_equal(live["freq"], whole["freq"])
    assert abs(live["time"].data - whole["time"].data).max() < np.timedelta64(10, "ms")


@pytest.mark.parametrize(("rows", "hops"), [(rtl_power(), 3), (hackrf(), 36)])
def test_a_sweep_is_passed_on_at_its_last_byte(rows, hops):
    assembler = lines.Assembler("scan")
    assembler.add("".join(rows[: 2 * hops]).encode())
    third = "".join(rows[2 * hops : 3 * hops]).encode()
    assert assembler.add(third[:-1]) == []
    assert assembler.add(third[-1:])[0].rows == third


@pytest.mark.parametrize("lows_mhz", [[88, 90], [88, 90, 92, 94], [400, 402]])
def test_it_finds_the_sweeps_again_after_the_scan_changes(lows_mhz):
    assembler = lines.Assembler("scan")
    assembler.add("".join(rtl_power() + rtl_power(lows_mhz, range(6, 12))).encode())
    last = "".join(rtl_power(lows_mhz, [12])).encode()
    assert [part.rows for part in assembler.add(last)] == [last]


def test_another_range_starts_afresh_and_a_clock_that_steps_back_loses_nothing():
    notes = []
    with errors.noted(notes.append):
        moved = followed("".join(rows).encode() for rows in [rtl_power(), rtl_power([400], range(6, 9))])
        back = followed("".join(rtl_power(sweeps=part)).encode() for part in [range(50, 54), [3], [4, 5]])
    assert moved.shape == (3, 8)
    assert np.diff(back["time"]).astype("m8[ms]").astype(int).tolist() == [1000] * 6
    assert ["scan changed" in notes[0], "stepped back" in notes[1]] == [True, True]


@given(st.lists(st.one_of(st.binary(max_size=40), st.sampled_from([row.encode() for row in rtl_power()]))))
def test_any_bytes_give_sweeps_on_the_right_axis_or_a_message(pieces):
    assembler = lines.Assembler("scan")
    try:
        with errors.noted(lambda _: None):
            parts = [part for piece in pieces for part in assembler.add(piece)] + assembler.flush()
            logs = [lines.parse("scan", part, None) for part in parts]
    except BandcastError:
        return
    assert all(np.isin(log["freq"], 88e6 + 250e3 * np.arange(24)).all() for log in logs)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"\x1f\x8b\x08", "not plain"),
        (b"word\n" * 300, "first 200"),
        (b"time,433.92\n" + b"2025-01-01T10:00:00,-5\n" * 300, "needs a unit"),
    ],
    ids=["packed", "prose", "heading"],
)
def test_what_is_no_log_is_refused(text, cause):
    with pytest.raises(BandcastError, match=cause):
        lines.Assembler("scan").add(text)
