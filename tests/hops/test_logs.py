"""Every kind of input, and the three commands."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bandcast
from bandcast import BandcastError, BandcastWarning, hops

RNG = np.random.default_rng(0)
TRUTH = np.resize(RNG.permutation(13), 1100)
SLOTS = np.r_[0, np.flatnonzero(RNG.random(999) > 0.1)[1:], 999]
TIME_S = 3 + 0.0075 * SLOTS * (1 + 2e-7 * SLOTS) + RNG.normal(0, 2e-4, len(SLOTS))  # a clock that drifts
HZ = 2402e6 + 2e6 * TRUTH


def written(tmp_path, **columns):
    pd.DataFrame(columns).to_csv(tmp_path / "log.csv", index=False)
    return tmp_path / "log.csv"


@pytest.mark.parametrize(
    "columns",
    [
        {"slot": SLOTS, "channel": TRUTH[SLOTS]},
        {"ASN": SLOTS[::-1], "Channel Index": TRUTH[SLOTS][::-1], "rssi": -70},
        {"time_s": TIME_S, "channel": TRUTH[SLOTS]},
        {
            "Time (ms)": 1e3 * np.r_[TIME_S, TIME_S + 2e-4],
            "ch": np.tile(TRUTH[SLOTS], 2),
        },  # two packets a hop
        {"time": pd.Timestamp("2025-03-01") + pd.to_timedelta(TIME_S, "s"), "channel": TRUTH[SLOTS]},
    ],
)
def test_slots_come_from_any_column_that_can_tell_them(tmp_path, columns):
    log = hops.read(written(tmp_path, **columns))
    assert np.array_equal(log.slots, SLOTS)
    assert np.array_equal(log.channels, TRUTH[SLOTS])


@pytest.mark.parametrize("scatter_hz", [0, 20e3])
def test_measured_frequencies_become_channels(tmp_path, scatter_hz):
    megahertz = (HZ[SLOTS] + RNG.normal(0, scatter_hz, len(SLOTS))) / 1e6
    log = hops.read(written(tmp_path, **{"time_s": TIME_S, "Frequency (MHz)": megahertz}))
    assert len(np.unique(log.channels)) == 13
    np.testing.assert_allclose(hops.fit(log).predict(log), HZ[1000:1010], atol=scatter_hz / 2)


@pytest.mark.parametrize(
    ("first", "size", "timed"), [(65_000, 2**16, False), (3, 256, False), (3, 256, True)]
)
def test_a_slot_counter_may_overflow(tmp_path, first, size, timed):
    rows = slice(None, None, -1 if timed else 1)
    columns = {"event": (first + SLOTS) % size, "channel": TRUTH[SLOTS]} | ({"t": TIME_S} if timed else {})
    log = hops.read(written(tmp_path, **{key: column[rows] for key, column in columns.items()}))
    assert np.array_equal(log.slots, first + SLOTS)


def test_parts_of_a_log_in_the_wrong_order_are_no_overflow(tmp_path):
    slots = np.roll(SLOTS, 300)
    assert np.array_equal(hops.read(written(tmp_path, slot=slots, channel=TRUTH[slots])).slots, SLOTS)


def test_a_row_of_units_keeps_the_times(tmp_path):
    rows = "".join(f"{time_s},{TRUTH[slot]},{HZ[slot]}\n" for time_s, slot in zip(TIME_S, SLOTS, strict=True))
    (tmp_path / "log.csv").write_text(f"time_s,channel,frequency_hz\ns,,Hz\n{rows}")
    assert np.array_equal(hops.read(tmp_path / "log.csv").slots, SLOTS)


def test_named_channels_are_predicted_by_name(cli, tmp_path):
    letters = np.array(list("ABCDEFGHIJKLM"))[TRUTH]
    written(tmp_path, time_s=TIME_S, channel=letters[SLOTS])
    said = json.loads(cli("hops", "predict", "log.csv", "--json").out)
    assert [hop["channel"] for hop in said["next"]] == letters[1000:1010].tolist()
    assert min(hop["probability"] for hop in said["next"]) > 0.99
    assert "13 slots" in cli("hops", "audit", "log.csv").out
    noted = hops.read(written(tmp_path, label="beacon", freq_hz=HZ))
    assert np.array_equal(noted.channels, HZ)


def test_exact_channels_in_separate_bands_stay_apart(tmp_path):
    freq_hz = np.tile([433.1e6, 433.3e6, 868.1e6, 868.3e6, 915.1e6, 915.3e6], 20)
    assert np.array_equal(hops.read(written(tmp_path, freq_hz=freq_hz)).channels, freq_hz)


def test_a_clock_is_found_when_most_slots_are_unheard(tmp_path):
    slots = np.r_[0, np.cumsum(RNG.integers(3, 60, 600))]
    log = hops.read(
        written(tmp_path, time_s=slots * 0.01 + RNG.normal(0, 3e-4, 601), channel=TRUTH[slots % 13])
    )
    assert np.array_equal(log.slots, slots)


@pytest.mark.parametrize("waits_s", [RNG.exponential(1, 300) + 0.1, RNG.integers(5, 60, 300)])
def test_hops_that_keep_no_clock_are_counted(tmp_path, waits_s):
    log = hops.read(written(tmp_path, time_s=np.cumsum(waits_s), channel=TRUTH[:300]))
    assert (log.slot_s, log.slots.tolist()) == (None, list(range(300)))


@pytest.mark.parametrize(("text", "kind"), [("3\n1\n4\n", "labels"), ("0.3\n0.1\n0.4\n", "values")])
def test_a_bare_column(tmp_path, text, kind):
    (tmp_path / "bare.txt").write_text(text)
    log = hops.read(tmp_path / "bare.txt")
    assert (log.kind, log.channels.tolist()) == (kind, [float(line) for line in text.split()])


@pytest.mark.parametrize("first", [SLOTS, TIME_S])
def test_two_bare_columns(tmp_path, first):
    np.savetxt(tmp_path / "bare.txt", np.c_[first, TRUTH[SLOTS]], "%.9g")
    assert np.array_equal(hops.read(tmp_path / "bare.txt").slots, SLOTS)


def test_a_dated_log_gets_dated_predictions(cli, tmp_path):
    written(tmp_path, time=pd.date_range("2025-03-01", periods=60, freq="10min"), channel=TRUTH[:60])
    assert "2025-03-01 10:00:00" in cli("hops", "predict", "log.csv").out


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("slot,rssi\n1,2\n", "no column"),
        ("slot,channel\n1,2\n2,x\n", "line 3"),
        ("slot,channel\n1,2\n,3\n", "line 3"),
        ("slot,channel\n1.5,2\n", "whole number"),
        ("slot,channel\n1,2\n2,3\n1,4\n2,5\n", "restarts"),
        ("time,slot,channel\n0,70,2\n1,71,3\n2,0,4\n3,1,5\n", "line 4, the slot count restarts"),
    ],
)
def test_a_bad_log_is_named_with_its_fault(cli, text, words):
    Path("bad.csv").write_text(text)
    ran = cli("hops", "audit", "bad.csv")
    assert (ran.code, "bad.csv" in ran.err, words in ran.err) == (2, True, True)


def test_one_of_several_hoppers(tmp_path):
    path = written(tmp_path, hopper=[1, 2] * 3, slot=[0, 0, 1, 1, 2, 2], channel=[5, 8, None, 9, 7, 6])
    with pytest.warns(BandcastWarning, match="2 hoppers"):
        assert hops.read(path).slots.tolist() == [0, 2]
    assert hops.read(path, hopper=2).channels.tolist() == [8, 9, 6]
    with pytest.raises(BandcastError, match="no hopper 3"):
        hops.read(path, hopper=3)


def test_a_recording_its_bursts_and_its_hops_predict_alike(cli):
    scene = "--sequence", "3,1,5,4,0,2,6", "--hops", 120, "--dwell", "2ms", "--snr", 20, "--center", "868M"
    cli("simulate", "hopping", "-o", "a.sigmf-meta", *scene)
    cli("bursts", "a.sigmf-meta", "--hops", "-o", "hops.csv")
    bandcast.bursts("a.sigmf-meta").to_csv("bursts.csv")
    for source in ("a.sigmf-meta", "bursts.csv", "hops.csv"):
        said = json.loads(cli("hops", "predict", source, "--horizon", 3, "--json").out)
        assert [hop["channel"] for hop in said["next"]] == [1, 5, 4]
        assert said["slot_s"] == pytest.approx(2e-3, rel=0.01)
        assert abs(said["next"][0]["freq_hz"] - 868e6) < 5e5
    assert json.loads(cli("hops", "audit", "a.sigmf-meta", "--json").out)["period"] == 7


def test_raw_iq_without_a_type_says_what_to_give(tmp_path):
    RNG.integers(120, 136, 4096, np.uint8).tofile(tmp_path / "capture.bin")
    with pytest.raises(BandcastError, match="raw IQ give --datatype"):
        hops.read(tmp_path / "capture.bin")


def test_a_slot_of_zero_counts_the_hops_in_a_burst_table_too():
    start_s = 0.0075 * SLOTS
    bursts = pd.DataFrame({"start_s": start_s, "stop_s": start_s + 0.004, "freq_hz": HZ[SLOTS]})
    bursts["bandwidth_hz"] = 1e6
    assert np.array_equal(hops.read(bursts).slots, SLOTS)
    assert np.array_equal(hops.read(bursts, slot_s=0).slots, np.arange(len(SLOTS)))


def test_a_predictor_in_the_users_own_file_is_scored_saved_and_blamed(cli, tmp_path):
    log = written(tmp_path, channel=TRUTH).name
    code = "import numpy as np\nclass Again:\n    def predict(self, past):\n        return {}\n"
    Path("mine.py").write_text(code.format("np.eye(13)[past.hops.index(past.hops.at(past.ahead - 13))]"))
    said = json.loads(cli("hops", "backtest", log, "--model", "mine.py", "--json").out)
    assert (said["models"][0]["model"], said["models"][0]["hits"]) == ("again", 1)
    cli("hops", "predict", log, "--model", "mine.py", "--save", "again.model")
    said = json.loads(cli("hops", "predict", log, "--model", "mine.py:again.model", "--json").out)
    assert [hop["channel"] for hop in said["next"]] == TRUTH[-13:-3].tolist()
    for answer, words in [("1 / 0", "line 4"), ("[1]", "must predict")]:
        Path("wrong.py").write_text(code.format(answer))
        with pytest.raises(BandcastError, match=words):
            hops.fit(TRUTH, "wrong.py").predict(TRUTH)


def test_the_commands_print_save_and_spare_their_input(cli, tmp_path):
    log = written(tmp_path, time_s=TIME_S, channel=TRUTH[SLOTS], freq_hz=HZ[SLOTS]).name
    assert "By periodic" in cli("hops", "predict", log, "--save", "my.model").out
    cli("hops", "predict", log, "--model", "my.model", "--horizon", 4, "-o", "next.csv")
    coming = pd.read_csv("next.csv")
    assert (coming["channel"].tolist(), coming["freq_hz"].tolist()) == (
        TRUTH[1000:1004].tolist(),
        HZ[1000:1004].tolist(),
    )
    np.testing.assert_allclose(coming["time_s"], TIME_S[-1] + 0.0075 * np.arange(1, 5), atol=1e-4)
    assert "100.0%" in cli("hops", "backtest", log, "--model", "periodic,markov", "--set", "order=1").out
    assert "13 slots" in cli("hops", "audit", log).out
    cli("hops", "audit", log, "-o", "audit.csv")
    assert pd.read_csv("audit.csv")["period"].tolist() == [13]
    before = Path(log).read_bytes()
    for wrong in (
        ["-o", log],
        ["--save", log],
        ["--set", "seed=1"],
        ["--model", "my.model", "--horizon", 11],
    ):
        assert cli("hops", "predict", log, *wrong).code == 2
    assert Path(log).read_bytes() == before
    written(tmp_path, channel=TRUTH + 100)
    assert "other channels" in cli("hops", "predict", log, "--model", "my.model").err


@pytest.mark.parametrize(
    ("name", "period"), [("ble-short.csv", 37), ("ble-incremental.csv", 37), ("tsch.csv.gz", 16)]
)
def test_measured_logs(shared, name, period):
    found = hops.audit(hops.read(shared / "data/hops" / name))
    assert (found.period, found.hits > 0.99) == (period, True)
