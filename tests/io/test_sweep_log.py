import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import bandcast
from bandcast import BandcastError
from bandcast.io import source


def assert_matches(log, truth):
    assert_allclose(log["freq"], truth.freq_hz, rtol=0, atol=3)  # the edges are whole Hz
    assert_array_equal(log, truth.levels)


@pytest.mark.parametrize(("fft", "crop"), [(2, 0), (8, 0), (512, 0), (512, 0.2), (512, 0.3), (65536, 0.25)])
def test_osmocom_bins_lie_where_the_fft_put_them(read, rtl_power, fft, crop):
    truth = rtl_power(hops=1, fft=fft, crop=crop)
    log = read(truth.lines)
    assert_matches(log, truth)
    assert_array_equal(log["time"], truth.time)
    assert (log.dtype, log.format, log.unit, log.timezone) == (np.float32, "rtl_power", "dB", "local")


def test_hop_names_the_tuning(read, rtl_power):
    assert_array_equal(read(rtl_power().lines)["hop"], np.repeat([0, 1, 2], 8))


def test_rx_power_reaches_past_32_bits(read, rtl_power):
    truth = rtl_power(low_hz=5_800_000_000)
    assert_matches(read(truth.lines), truth)


def test_keenerd_keeps_a_last_level_that_equals_its_neighbour(read):
    log = read(["2025-01-01, 00:00:00, 1000000, 1004000, 1000, 8, -1.00, -2.00, -3.00, -3.00"])
    assert_array_equal(log, [[-1, -2, -3, -3]])
    assert_array_equal(log["freq"], [1000000, 1001000, 1002000, 1003000])


def test_keenerd_epoch_and_ranges_in_any_order(read):
    rows = [
        "433000000, 433003000, 1000, 8, -1.00, -2.00, -3.00",
        "88000000, 88020000, 10000, 8, -4.00, -5.00",
    ]
    log = read([f"{1700000000 + 10 * sweep}, roof 2, {row}" for sweep in range(3) for row in rows])
    assert_array_equal(log, [[-4, -5, -1, -2, -3]] * 3)
    assert (log["time"][0], log.timezone) == (np.datetime64("2023-11-14T22:13:20"), "UTC")


def test_linear_power_becomes_db_but_positive_db_stays(read):
    start = "2025-01-01, 00:00:00, 1000000, 1004000, 1000, 8, "
    assert_allclose(read([start + "0.001, 1e-05, 0, 100"], warns="linear"), [[-30, -50, np.nan, 20]], 1e-6)
    assert_allclose(read([start + "3.01, 12.57, 0.00, 40.10"]), [[3.01, 12.57, 0, 40.1]], 1e-6)


def test_one_power_a_hop_sits_mid_hop(read):
    log = read(
        [
            f"2025-01-01, 00:00:00, {mhz}000000, {mhz + 1}000000, 1000000.00, 1, -7.25, -7.25"
            for mhz in (80, 81)
        ]
    )
    assert_array_equal(log["freq"], [80.5e6, 81.5e6])


@pytest.mark.parametrize(("sweeps", "hops"), [(1, 2), (3, 2), (3, 5)])
def test_soapy_power_stamps_each_hop_in_utc(read, sweeps, hops):
    lines = [
        f"2025-01-01, 00:{sweep * hops + hop:02}:00, {88e6 + 2e6 * hop}, {90e6 + 2e6 * hop}, 500000.0, 4096, "
        + ", ".join(f"-{100 + sweep}.{hop}25" for _ in range(4))
        for sweep in range(sweeps)
        for hop in range(hops)
    ]
    log = read(lines, timezone="Asia/Tokyo")
    assert (log.format, log.timezone, log["time"][0]) == ("soapy_power", "UTC", np.datetime64("2025-01-01"))
    assert_array_equal(log["freq"], 88e6 + 5e5 * np.arange(4 * hops))
    assert_allclose(log[:, ::4], -100.025 - np.arange(sweeps)[:, None] - np.arange(hops) / 10, 1e-6)


@given(shift_hz=st.integers(1_000_001, 2_000_000), hops=st.integers(2, 5))
def test_overlapping_hops_give_way_to_the_nearer_centre(read, shift_hz, hops):
    lows = 10**8 + shift_hz * np.arange(hops)
    log = read(
        [
            f"2025-01-01, 00:00:00, {low}, {low + 2000000}, 31250, 8" + f", -{hop + 1}.00" * 64
            for hop, low in enumerate(lows)
        ]
    )
    freq_hz, hop = log["freq"].to_numpy(), log["hop"].to_numpy()
    assert_array_equal(log[0], -1 - hop)
    assert not ((freq_hz - lows[hop]) % 31250).any()
    assert 0.5 <= np.diff(freq_hz).min() / 31250 <= np.diff(freq_hz).max() / 31250 < 2
    distance_hz = np.abs(freq_hz[:, None] - (lows + 31.5 * 31250))
    assert_array_equal(distance_hz[np.arange(hop.size), hop], distance_hz.min(axis=1))


@pytest.mark.parametrize(("sweeps", "steps"), [(1, 9), (4, 9), (20, 1)])
def test_hackrf_gives_whole_sweeps_whatever_its_stamps_do(read, hackrf, sweeps, steps):
    truth = hackrf(sweeps, steps)
    log = read(truth.lines)
    assert_matches(log, truth)
    assert_array_equal(log["hop"], np.arange(20 * steps) // 5)
    assert log.format == "hackrf_sweep"


@pytest.mark.parametrize("lost", range(9))
def test_a_lost_row_leaves_nan(read, rtl_power, lost):
    truth = rtl_power()
    del truth.lines[lost]
    truth.levels.reshape(9, 8)[lost] = np.nan
    assert_matches(read(truth.lines), truth)


@pytest.mark.parametrize("lost", range(12))
def test_a_lost_row_in_the_narrowest_hackrf_sweep(read, hackrf, lost):
    truth = hackrf(sweeps=3, steps=1)
    del truth.lines[lost]
    truth.levels.reshape(12, 5)[lost // 4 * 4 + (0, 2, 1, 3)[lost % 4]] = np.nan
    assert_matches(read(truth.lines), truth)


@given(lost=st.sets(st.integers(0, 47), max_size=3))
def test_lost_hackrf_rows_leave_nan(read, hackrf, lost):
    truth = hackrf(sweeps=4, steps=3)
    for index in lost:
        truth.levels.reshape(48, 5)[index // 4 * 4 + (0, 2, 1, 3)[index % 4]] = np.nan
    assert_matches(read([line for index, line in enumerate(truth.lines) if index not in lost]), truth)


def test_the_halves_of_two_sweeps_do_not_join(read, rtl_power):
    truth = rtl_power(sweeps=4, hops=2, every_s=1)
    del truth.lines[3:5]
    truth.levels.reshape(8, 8)[3:5] = np.nan
    assert_matches(read(truth.lines), truth)


@pytest.mark.parametrize(
    "damage",
    [
        lambda line: line[:-8],
        lambda line: line[:60] + line,
        lambda line: line[30:],
        lambda line: line.replace("90000000", "9000000"),
        lambda line: line.replace("90000000", "90000009"),
        lambda line: line.replace("03-14", "03-44"),
        lambda line: "Error: dropped samples.",
    ],
)
def test_a_damaged_row_costs_only_itself(read, rtl_power, damage):
    truth = rtl_power()
    truth.lines[4] = damage(truth.lines[4])
    truth.levels[1, 8:16] = np.nan
    assert_matches(read(truth.lines, warns="line 5"), truth)


@pytest.mark.parametrize("copy", [True, False])
def test_a_last_line_cut_anywhere_costs_only_itself(read, rtl_power, copy):
    truth = rtl_power(copy=copy)
    text = "\n".join(truth.lines)
    assert_matches(read(text), truth)
    truth.levels[2, 16:] = np.nan
    for cut in range(1, len(truth.lines[-1])):
        assert_matches(read(text[:-cut], warns="line 9"), truth)


def test_a_line_with_only_a_date_and_time(read, rtl_power):
    truth = rtl_power(sweeps=2)
    assert_matches(read([*truth.lines, "2025-03-14, 22:00:20, "], warns="line 7"), truth)


@pytest.mark.parametrize("spelling", ["-1.#J", "1.#J", "-inf", "nan", "-nan", "-nan(ind)"])
def test_missing_levels_are_nan(read, spelling):
    log = read(
        ["2025-01-01, 00:00:00, 7000000.0, 7004000, 1000.00, 8, X, -2.00, -3.00, X, X".replace("X", spelling)]
    )
    assert_array_equal(log, [[np.nan, -2, -3, np.nan]])
    assert (log["freq"][0], log.format) == (7e6, "rtl_power")


@pytest.mark.parametrize("low_hz", [50_000_000, 90_100_000, 90_000_000, 94_000_000, 400_000_000])
@pytest.mark.parametrize("sweeps", [1, 3])
def test_appended_runs_keep_their_own_frequencies(read, rtl_power, low_hz, sweeps):
    runs = rtl_power(sweeps), rtl_power(sweeps, fft=16, low_hz=low_hz, start_s=100, seed=1)
    log = read(runs[0].lines + runs[1].lines)
    for run in runs:
        assert_matches(log.sel(time=run.time).dropna("freq"), run)
    assert log.count() == sum(run.levels.size for run in runs)


@pytest.mark.parametrize("low_mhz", [100, 2413, 2443, 5000])
def test_appended_hackrf_runs_stay_apart(read, hackrf, low_mhz):
    runs = hackrf(3, 2), hackrf(3, 2, low_mhz=low_mhz, start_s=60, seed=1)
    log = read(runs[0].lines + runs[1].lines)
    assert_matches(log[:3].dropna("freq"), runs[0])
    assert_matches(log[3:].dropna("freq"), runs[1])


def test_blocks_may_end_anywhere(read, rtl_power, monkeypatch):
    truth = rtl_power(sweeps=30)
    for size in (200, 201, 333):
        monkeypatch.setattr(source, "BLOCK_BYTES", size)
        for end in ("\n", "\r\n", "\r"):
            assert_matches(read(end.join([*truth.lines, "2025-03-14", ""]), warns="line 91,"), truth)


def test_a_log_whose_rows_all_disagree_with_their_edges_is_refused(read):
    with pytest.raises(BandcastError, match=r"scan.csv: line 1 .*as many levels"):
        read(["2025-01-01, 00:00:00, 1000000, 2000000, 1000, 8, -1.00, -2.00"] * 2)


@pytest.mark.parametrize(
    ("name", "shape", "hops"),
    [
        ("rtl_power-fm-2h.csv.gz", (720, 2460), 6),
        ("rtl_power-wide.csv.gz", (6, 1752), 1752),
        ("rtl_power-1mhz-steps.csv", (7, 920), 920),
        ("hackrf_sweep-6ghz.txt", (1, 6000), 1200),
    ],
)
def test_measured_logs(shared, name, shape, hops):
    log = bandcast.read(shared / "data/native" / name)
    assert (log.shape, log["hop"][-1] + 1, log.count()) == (shape, hops, log.size)


def test_measured_files_in_other_formats_are_refused(shared):
    for path in shared.glob("data/[hm]*/*"):
        with pytest.raises(BandcastError):
            bandcast.read(path)


@pytest.mark.parametrize("order", ["newest first", "by frequency", "shuffled"])
def test_sorting_the_rows_tears_no_sweep_apart(read, rtl_power, order):
    truth = rtl_power(sweeps=6, hops=4)
    rows = {
        "newest first": np.arange(24)[::-1],
        "by frequency": np.arange(24).reshape(6, 4).T.ravel(),
        "shuffled": np.random.default_rng(0).permutation(24),
    }[order]
    log = read([truth.lines[row] for row in rows], warns=None if order == "newest first" else "sorted")
    assert_matches(log, truth)
    assert_array_equal(log["time"], truth.time)


def test_driver_messages_between_the_rows_cost_nothing(read, rtl_power):
    truth = rtl_power()
    said = ["[R82XX] PLL not locked!", "Error: dropped samples."]
    assert_matches(read([line for row in truth.lines for line in [*said, row]], warns="16 lines"), truth)


def test_a_low_edge_written_as_a_float(read, rtl_power):
    truth = rtl_power(low_hz=7_000_000)
    assert read([line.replace(" 7000000,", " 7000000.0,") for line in truth.lines]).identical(
        read(truth.lines)
    )


@pytest.mark.parametrize(
    ("start", "n_levels"),
    [
        ("88000000, 90000000, 250000.008000000, 90000000, 250000.00, 64", 9),
        ("88000000, 900000000, 94000000, 250000.00, 64", 9),
        ("88000000, 90000000, 2500061, -42.29", 3),
    ],
)
def test_what_is_left_of_two_rows_adds_no_bins(read, rtl_power, start, n_levels):
    truth = rtl_power(4)
    truth.lines[3] = truth.lines[3][:22] + start + ", -40.00" * n_levels
    assert_array_equal(read(truth.lines, "skipped line 4")["freq"], truth.freq_hz)


def test_a_single_finer_sweep_is_not_taken_for_damage(read, rtl_power):
    finer = rtl_power(1, 1, fft=32, start_s=100)
    log = read(rtl_power(4).lines + finer.lines)
    assert_array_equal(log[-1].dropna("freq"), finer.levels[0])
