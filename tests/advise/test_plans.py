import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bandcast
from bandcast import BandcastError, BandcastWarning, plans, units

ALWAYS = slice(None)
QUICK = "--model", "markov"


@pytest.mark.parametrize(
    ("name", "count", "known_mhz"),
    [
        ("Wi-Fi 2.4 GHz", 13, {"1": 2412, "6": 2437, "13": 2472}),
        ("wifi-2.4-jp", 14, {"14": 2484}),
        ("wifi-5", 25, {"36": 5180, "64": 5320, "100": 5500, "144": 5720, "149": 5745, "165": 5825}),
        ("BLE", 40, {"37": 2402, "0": 2404, "10": 2424, "38": 2426, "11": 2428, "36": 2478, "39": 2480}),
        ("zigbee", 16, {"11": 2405, "26": 2480}),
        ("eu868", 8, {"0": 868.1, "2": 868.5, "3": 867.1, "7": 867.9}),
        ("us915", 72, {"0": 902.3, "63": 914.9, "64": 903, "71": 914.2}),
        ("lorawan-us915-down", 8, {"0": 923.3, "7": 927.5}),
        ("AU915", 72, {"0": 915.2, "63": 927.8, "64": 915.9, "71": 927.1}),
        ("as923", 8, {"0": 923.2, "1": 923.4, "2": 922.2, "6": 923, "7": 922}),
        ("IN865-867", 3, {"0": 865.0625, "1": 865.4025, "2": 865.985}),
        ("pmr446", 16, {"1": 446.00625, "16": 446.19375}),
        ("uhf-tv-6", 23, {"14": 473, "36": 605}),
        ("uhf-tv-8-full", 49, {"21": 474, "69": 858}),
    ],
)
def test_built_in_plans_have_the_published_centres(name, count, known_mhz):
    centres_hz = bandcast.plan(name).table().set_index("name").freq_hz
    assert len(centres_hz) == count
    assert (centres_hz[list(known_mhz)] / 1e6).tolist() == pytest.approx(list(known_mhz.values()), abs=1e-9)


@pytest.mark.parametrize("name", plans.BUILT_IN)
def test_the_recording_command_covers_the_plan_at_a_fixed_gain(name):
    plan, command = bandcast.plan(name), bandcast.recording_command(name)
    if command.startswith("rtl_power"):
        low_hz, high_hz, bin_hz = map(units.parse_hz, command.split()[2].split(":"))
        assert high_hz <= 1766e6
    else:
        low_hz, high_hz, bin_hz = np.array(re.search(r"-f (\d+):(\d+) -w (\d+)", command).groups(), int) * [
            1e6,
            1e6,
            1,
        ]
        assert " -a 0 -l " in command
    found = plan.on(np.arange(low_hz, high_hz, bin_hz))
    assert (len(found), bin_hz <= plan.bandwidth_hz.min() / 8, " -g " in command) == (len(plan), True, True)


@pytest.mark.parametrize(
    "text",
    [
        "name,freq_hz,bandwidth_hz\nB,433920000,25000\nA,433050000,12500\n",
        "\ufeffMy plan\r\n\r\nChannel;Frequency (MHz);Width (kHz)\r\nB;433,92;25\r\nA;433,05;12,5\r\n",
        "name,frequency,bandwidth\n,MHz,kHz\nB,433.92,25\nA,433.05,12.5\n",
        "name,freq_hz,bandwidth_hz\n,Hz,Hz\nB,433920000,25000\nA,433050000,12500\n",
        "B,433.92M,25k\nA,433.05 MHz,12.5 kHz\n",
    ],
)
def test_a_plan_as_people_save_it(tmp_path, text):
    (tmp_path / "plan.csv").write_text(text)
    assert bandcast.plan(tmp_path / "plan.csv").table().values.tolist() == [
        ["A", 433.05e6, 12.5e3],
        ["B", 433.92e6, 25e3],
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("A,433.92,25000", "line 2.*units"),
        ("A,433M,0k", "line 2.*bandwidth"),
        ("A,x,25k", "line 2"),
        ("A,433M,125", "under 1 kHz"),
    ],
)
def test_a_bad_plan_names_its_line(tmp_path, row, cause):
    (tmp_path / "plan.csv").write_text(f"name,freq_hz,bandwidth_hz\n{row}\n")
    with pytest.raises(BandcastError, match=cause):
        bandcast.plan(tmp_path / "plan.csv")


@pytest.fixture(scope="module")
def eu868(scene):
    """Stops inside channel 2. Channel 3 is always taken, 4 half the time, and 7 was never observed."""
    log = scene(
        (120, 160),
        (ALWAYS, slice(15, 25), 20),
        (np.arange(120) // 5 % 2 == 0, slice(35, 45), 20),
        low_hz=866.9e6,
    )
    log[:, 90:110] = np.nan
    return log


def test_uncovered_channels_are_unknown_everywhere(eu868, cli):
    bandcast.write(eu868, "scan.nc")

    def answer(command, *more):
        return json.loads(cli(command, "scan.nc", "--plan", "eu868", "--json", *more).out)

    def by_name(rows, key):
        return {row["name"]: None if row[key] is None else round(row[key], 1) for row in rows}

    expected = {"0": 0, "1": 0, "2": None, "3": 1, "4": 0.5, "5": 0, "6": 0, "7": None}
    assert by_name(answer("occupancy")["channels"], "occupancy") == expected
    assert by_name(answer("forecast", "--model", "climatology")["forecast"], "p_busy") == expected
    picks = answer("recommend", "-n", 8, *QUICK)
    assert [pick["name"] for pick in picks["channels"]][4:] == ["4", "3"]
    assert picks["unknown"] == ["7", "2"]
    blocked = answer("blocklist", *QUICK)
    assert (blocked["blocked"], blocked["mask"]) == (["3", "4", "7", "2"], "0x63")
    report = answer("report", "--backups", 1, "-n", 1, *QUICK)
    assert by_name(report["channels"], "occupancy") == expected
    assert report["answer"]["headline"].startswith("Channel ")
    assert Path("scan-report.html").read_text().count("<td>unknown</td>") == 2
    for command in [("occupancy",), ("forecast", *QUICK), ("recommend", *QUICK), ("blocklist", *QUICK)]:
        assert "unknown" in cli(*command, "scan.nc", "--plan", "eu868").out.lower()


def test_a_model_of_a_plan_can_be_saved(eu868, cli):
    bandcast.write(eu868, "scan.nc")
    first = cli("forecast", "scan.nc", "--plan", "eu868", "--guard=10k", *QUICK, "--save", "plan.model")
    for more in [(), ("--plan=eu868", "--guard=10k")]:
        assert cli("forecast", "scan.nc", "--model", "plan.model", *more).out == first.out
    assert "Block 4 of 8: 3, 4, 7, 2." in cli("blocklist", "scan.nc", "--model=plan.model").out
    picks = json.loads(cli("recommend", "scan.nc", "--model=plan.model", "-n", 6, "--json").out)["channels"]
    assert [(pick["name"], pick["p_clear"] > 0.5) for pick in picks[3:]][1:] == [("4", False), ("3", False)]
    for command, other in [
        ("forecast", "--plan=us915"),
        ("blocklist", "--threshold=-90"),
        ("recommend", "--guard=5k"),
    ]:
        assert "keeps its channels" in cli(command, "scan.nc", "--model=plan.model", other).err
    assert "without a plan" in cli("report", "scan.nc", "--model=plan.model").err


def test_a_model_of_a_plan_keeps_the_scale_that_it_learnt(eu868):
    """A user who comes to fill the whole band must not become the floor of the newer log."""
    model = bandcast.fit(eu868, "persistence", plan="eu868")
    before, after = (model.predict(log).swap_dims(freq="name").p_busy[0] for log in (eu868, eu868 + 15))
    assert (before.sel(name="5") < 0.1, after.sel(name="5") > 0.5) == (True, True)
    assert np.isnan(after.sel(name="7"))


def test_a_backtest_of_a_plan_takes_its_thresholds_from_the_past(eu868, cli):
    bandcast.write(eu868, "scan.nc")
    assert json.loads(cli("backtest", "scan.nc", "--plan=eu868", *QUICK, "--json").out)["channels"] == 6
    louder = eu868.copy()
    louder[84:] += 15
    earlier = bandcast.fit(eu868[:84], "markov", plan="eu868")
    named = bandcast.backtest(louder, "markov", plan="eu868")
    assert named.clear_observed[0] == 0
    assert bandcast.backtest(louder, earlier).brier[0] == pytest.approx(named.brier[0])


def test_a_saved_model_of_a_plan_still_opens(scene):
    model = bandcast.load(Path(__file__).with_name("pmr446.model"))
    ahead = model.predict(scene((30, 40), (ALWAYS, 3, 20), low_hz=446e6, bin_hz=5e3))
    assert ahead.name[ahead.p_busy[0] > 0.5].values.tolist() == ["2"]


def test_a_block_list_does_not_forget_a_beacon_far_ahead(scene):
    log = scene((1500, 160), (slice(0, None, 13), slice(35, 45), 25), low_hz=866.9e6)
    table = bandcast.blocklist(log, "eu868", 120, max_busy="5%", model="pretrained").set_index("name")
    assert table.p_busy["4"] == pytest.approx(1 / 13, abs=0.01)
    assert table.attrs["blocked"] == ["4", "2"]


@pytest.mark.parametrize("sweeps", [1, 120])
def test_a_block_list_keeps_enough_channels_but_never_an_unknown_one(eu868, sweeps):
    table = bandcast.blocklist(eu868[:sweeps], "eu868", keep=5, model="climatology").set_index("name")
    assert (table.reason == "kept").sum() == 1
    assert sweeps == 1 or table.reason["4"] == "kept"
    assert bandcast.blocklist(eu868[:sweeps], "eu868", keep=8, model="climatology").attrs["blocked"] == [
        "7",
        "2",
    ]


def test_false_alarms_hold_for_a_whole_channel(scene):
    log = scene((3000, 400), low_hz=2400e6, bin_hz=250e3)
    assert bandcast.occupancy(log, plan="wifi-2.4", pfa=0.01).occupancy.mean() == pytest.approx(0.01, rel=0.4)


def test_channels_may_share_a_centre_and_a_guard_widens_what_is_heard(scene):
    log = scene((60, 100), (ALWAYS, slice(57, 59), 20))
    plan = pd.DataFrame({"name": ["narrow", "wide"], "freq_hz": 100.5e6, "bandwidth_hz": [100e3, 200e3]})
    assert bandcast.occupancy(log, plan=plan).occupancy.round().tolist() == [0, 1]
    assert bandcast.occupancy(log, plan=plan, guard_hz="30k").occupancy.round().tolist() == [1, 1]
    assert bandcast.recommend(log, plan=plan, model="markov").name.tolist() == ["narrow"]
    assert bandcast.outlook(log, plan, model="markov").p_busy.mean("time").round().values.tolist() == [0, 1]


def test_a_user_does_not_show_in_the_channels_that_touch_its_own(scene):
    log = scene(
        (20, 400), (ALWAYS, slice(100, 109), 20), low_hz=2400e6 - 125e3, bin_hz=250e3
    )  # 2425 to 2427 MHz
    assert bandcast.occupancy(log, plan="ble").query("occupancy > 0.5").name.tolist() == ["38"]


def test_coarse_bins_and_another_band_are_told(scene):
    with pytest.warns(BandcastWarning, match="wider than a channel"):
        bandcast.occupancy(scene((5, 60), low_hz=445e6, bin_hz=50e3), plan="pmr446")
    with pytest.raises(BandcastError, match="no whole channel of the plan ble"):
        bandcast.occupancy(scene((5, 60)), plan="ble")


def test_a_plans_names_stay_text_and_its_file_is_safe(scene, cli):
    bandcast.write(scene((3, 100)), "scan.nc")
    Path("plan.csv").write_text("name,freq_hz,bandwidth_hz\n=1+1<script>,100.5M,100k\n")
    cli("report", "scan.nc", "--plan", "plan.csv")
    page = Path("scan-report.html").read_text()
    assert ("1+1&lt;script&gt;" in page, "1+1<script>" in page) == (True, False)
    cli("recommend", "scan.nc", "--plan", "plan.csv", "-o", "picks.csv")
    assert "\n=" not in Path("picks.csv").read_text()
    assert "also an input" in cli("occupancy", "scan.nc", "--plan", "plan.csv", "-o", "plan.csv").err


def test_the_plan_command(cli):
    assert "lorawan-us915" in cli("plan").out
    assert "hackrf_sweep -f 866:869" in cli("plan", "eu868", "--tool", "hackrf_sweep").out
    assert "cannot tune" in cli("plan", "ble", "--tool", "rtl_power").err
    assert "the plans are" in cli("plan", "wifi-9").err
    cli("plan", "pmr446", "-o", "own.csv")
    assert bandcast.plan("own.csv").table().equals(bandcast.plan("pmr446").table())


def test_half_a_name_lists_what_it_may_mean():
    with pytest.raises(BandcastError, match=r"which plan you mean: lorawan-eu868, .*in865.$"):
        bandcast.plan("LoRaWAN")


def test_sub_bands_are_ranked_and_an_unknown_one_is_left_out(scene):
    """Sub-band n is busy in the first 40n of 600 sweeps, at random places. The scan ends inside the last."""
    order = np.random.default_rng(0).permutation(600)
    users = [(order[: 40 * n], slice(32 * (n - 1), 32 * n), 20) for n in range(1, 8)]
    table = bandcast.blocklist(
        scene((600, 240), *users, low_hz=902.2e6, bin_hz=5e4), "us915", threshold_db=-90
    )
    assert list(table.attrs["sub_bands"]) == [1, 2, 3, 4, 5, 6, 7]
    assert list(table.attrs["sub_bands"].values()) == pytest.approx(np.arange(1, 8) / 15, abs=0.03)


@pytest.mark.parametrize(("name", "hops"), [("eu868", 1), ("pmr446", 1), ("eu868-down", 2)])
def test_the_middle_of_a_hop_lies_in_no_channel(name, hops):
    low_mhz, high_mhz = map(float, bandcast.recording_command(name).split()[2].split("M:")[:2])
    plan, middles_hz = bandcast.plan(name), 1e6 * np.linspace(low_mhz, high_mhz, 2 * hops + 1)[1::2]
    assert hops - 1 < (high_mhz - low_mhz) / (2.8 * 0.75) <= hops
    assert (abs(plan.freq_hz - middles_hz[:, None]) > plan.bandwidth_hz / 2).all()


def test_showing_a_built_in_plan_loads_no_pandas():
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bandcast", "plan", "eu868"],
        capture_output=True,
        text=True,
    )
    assert "rtl_power" in ran.stdout
    assert "pandas" not in ran.stderr
