"""Sensing schedules and replay, against hand-worked logs, brute force and known laws."""

import json
from itertools import groupby, product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bandcast
from bandcast import BandcastError, spectrum
from bandcast.advise.access.rules import RULES, oracle
from bandcast.advise.access.trace import run
from bandcast.advise.policies import Choice
from bandcast.advise.scheduler import Scheduler
from bandcast.advise.scheduler.spells import BUSY, FREE, Spells


def log_of(busy, seed=0):
    """Busy cells at +10 dB and free ones at -10 dB, for a threshold of 0."""
    busy = np.asarray(busy, float)
    power_db = 20 * busy - 10 + np.random.default_rng(seed).uniform(-1, 1, busy.shape)
    time = np.arange(len(busy)).astype("datetime64[s]")
    return spectrum.build(power_db, time=time, freq_hz=1e8 + 1e5 * np.arange(busy.shape[1]))


def cycles(n_slots, n_channels, seed=0):
    """Each channel keeps its own cycle, give or take a slot."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(8, 20, (n_channels, 1, 2)) + rng.integers(-1, 2, (n_channels, n_slots, 2))
    return np.array([np.repeat(np.arange(own.size) % 2, own.ravel())[50:][:n_slots] for own in lengths]).T


def rows(log, *args, **options):
    return bandcast.replay(log, *args, threshold_db=0, **options).set_index("policy")


class Scripted:
    def __init__(self, choice):
        self.choice, self.slot = choice, 0

    def choose(self):
        return self.choice(self.slot)

    def hear(self, excess_db):
        self.slot += 1


def scheduled(excess_db, budget, rng):
    return run(Scheduler(excess_db.shape[1], budget), excess_db, budget)


@pytest.mark.parametrize("rule", [scheduled, *RULES.values()])
def test_a_policy_sees_only_what_it_chose_to_sense_and_only_afterwards(rule):
    excess_db = log_of(cycles(300, 8)).to_numpy()

    def trace(levels_db):
        return rule(levels_db, 2, np.random.default_rng(0))

    first = trace(excess_db)
    assert first.sensed.sum(1).max() <= 2
    for ours, theirs in zip(first, trace(np.where(first.sensed, excess_db, -excess_db)), strict=True):
        np.testing.assert_array_equal(ours, theirs)

    later = trace(np.r_[excess_db[:200], -excess_db[200:]])
    for ours, theirs in zip(first, later, strict=True):
        np.testing.assert_array_equal(ours[:201], theirs[:201])
    assert (first.channel != later.channel).any() == first.sensed.any()  # what it did sense matters


def test_a_users_policy_hears_nothing_but_its_own_cells():
    log, heard = log_of(cycles(40, 4)), []
    spy = Scripted(lambda slot: Choice(0, [slot % 4]))
    spy.hear = lambda excess_db: (heard.append(excess_db), Scripted.hear(spy, excess_db))
    rows(log, 1, policies={"spy": lambda *_: spy})
    np.testing.assert_array_equal(heard, np.where(np.eye(4, dtype=bool)[np.arange(40) % 4], log, np.nan))
    assert all(row.base is None for row in heard)  # no view that leads back to the log


def test_the_threshold_comes_from_before_the_test():
    log = bandcast.simulate.band(1, sweeps=100, bins=24, users=4, gaps=0)["power_db"]
    log[70:] += 40
    assert (bandcast.replay(log).set_index("policy")["collisions"] == 1).all()


def test_every_figure_on_a_log_worked_out_by_hand():
    busy = np.zeros((20, 2))
    busy[14:] = [[0, 1], [1, 1], [0, 0], [0, 1], [np.nan, 0], [1, 0]]
    used = [0] * 14 + [0, 0, 1, None, 0, 0]
    mine = Scripted(lambda slot: Choice(used[slot], [0] if slot % 2 else [], [False, True]))
    row = rows(log_of(busy), policies={"mine": lambda *_: mine}, sense_cost=0.1, switch_cost=0.25).loc["mine"]
    assert row.to_dict() == pytest.approx({
        "throughput": (1 + 0.75) / 5,
        "collisions": 2 / 5,
        "false_alarms": 3 / 6,
        "missed": 2 / 5,
        "switches": 2,
        "sensing_saved": 9 / 12,
        "unscored": 1,
    })  # fmt: skip


def test_the_rules_do_what_their_names_say():
    excess_db = np.array([[-1, -5, -3], [-9, -1, -3], [-2, 4, -3], [-4, -9, -3], [0, 0, 0]], float)
    chosen = {name: rule(excess_db, 3, None).channel for name, rule in [*RULES.items()][1:]}
    assert chosen["quietest last"][1:].tolist() == [1, 0, 2, 1]
    assert chosen["quietest on average"][1:].tolist() == [1, 0, 0, 0]
    assert chosen["stay until busy"].tolist() == [0] * 5
    assert RULES["stay until busy"](excess_db[:, [1, 0, 2]], 3, None).channel[2:].tolist() == [0, 2, 2]


@given(st.lists(st.lists(st.booleans(), min_size=2, max_size=2), min_size=1, max_size=7))
def test_the_oracle_collides_only_when_every_channel_is_busy(busy):
    busy = np.array(busy)
    channel = oracle(busy - 0.5, 2, None).channel
    np.testing.assert_array_equal(busy[np.arange(len(busy)), channel], busy.all(1))


@given(st.lists(st.sampled_from([-1.0, 1.0, np.nan]), max_size=7), st.integers(0, 99))
def test_the_filter_equals_a_sum_over_every_history(levels_db, seed):
    spells = Spells(1)
    hazard = np.random.default_rng(seed).uniform(0.05, 0.9, spells.hazard.shape)
    spells.adopt(hazard)
    spells.belief[:] = 0
    spells.belief[0, :, 0] = 0.5
    for level_db in levels_db:
        spells.hear(np.array([level_db]))

    total = np.zeros((2, 2))  # by the state in the coming slot and in the one after
    for states in product([FREE, BUSY], repeat=len(levels_db) + 2):
        if all(np.isnan(db) or (db > 0) == state for db, state in zip(levels_db, states, strict=False)):
            runs = [(state, len(list(run))) for state, run in groupby(states)]
            lasted = np.prod([(1 - hazard[0, state, : n - 1]).prod() for state, n in runs])
            total[states[-2:]] += lasted * np.prod([hazard[0, state, n - 1] for state, n in runs[:-1]])
    total /= total.sum()
    assert spells.p_busy[0] == pytest.approx(total[BUSY].sum())
    assert spells.outlook()[0, :, 0] == pytest.approx(total[:, BUSY])


def test_hazards_are_learnt_through_missing_slots():
    rng = np.random.default_rng(0)
    lengths = rng.geometric([0.05, 0.2], (4, 400, 2))
    busy = np.array([np.repeat(np.arange(800) % 2, own.ravel())[:2500] for own in lengths]).T
    spells = Spells(4)
    for excess_db in np.where(rng.random(busy.shape) < 0.4, busy - 0.5, np.nan):
        spells.hear(excess_db)
    # Some 300 spells count, so the standard error is about 7%.
    assert spells.ends.sum((0, 2)) / spells.lasted.sum((0, 2)) == pytest.approx([0.05, 0.2], rel=0.2)


@pytest.mark.parametrize("heard", [0.0, 0.05, 0.5, 1.0])
def test_a_history_heard_at_once_leaves_the_same_chances_as_slot_by_slot(heard, monkeypatch):
    monkeypatch.setattr("bandcast.advise.scheduler.policy._CACHED_CELLS", 200)
    excess_db = log_of(cycles(150, 5)).to_numpy().astype(float)
    excess_db[np.random.default_rng(0).random(excess_db.shape) >= heard] = np.nan
    excess_db[38:82] = excess_db[-2:] = np.nan
    stepped, at_once = Scheduler(5, 2), Scheduler.after(excess_db, 2)
    for slot_db in excess_db:
        stepped.hear(slot_db)
    assert at_once.p_busy == pytest.approx(stepped.p_busy, abs=1e-6)
    assert at_once.worth().doubt == pytest.approx(stepped.worth().doubt, abs=1e-5)


def test_counted_spells_give_the_known_hazards_and_the_filters_outlook():
    random = np.repeat(np.arange(1200) % 2, np.random.default_rng(0).geometric([0.05, 0.2], (600, 2)).ravel())
    excess_db = np.c_[random[:3014], np.arange(3014) % 20 >= 15] - 0.5
    excess_db[1002::500] = np.nan
    spells = Spells(2)
    expected = spells.hear_history(excess_db)
    assert spells.ends[0].sum(1) / spells.lasted[0].sum(1) == pytest.approx([0.05, 0.2], rel=0.2)
    stepped = Spells(2)
    for slot_db in excess_db:
        last = stepped.p_busy
        stepped.hear(slot_db)
    assert expected[-1, 1] == pytest.approx(last[1], abs=0.02)
    # The filter forgets its early counts sooner, so its hazards are a little less sharp.
    assert spells.outlook()[1] == pytest.approx(stepped.outlook()[1], abs=0.05)
    changed = Spells(2).hear_history(np.r_[excess_db[:2000], -excess_db[2000:]])
    np.testing.assert_array_equal(changed[:2001], expected[:2001])  # nothing comes from the future


def test_bandcast_learns_cycles_from_a_quarter_of_the_channels():
    table = bandcast.replay(log_of(cycles(1500, 12)), "25%", threshold_db=0)
    collisions = table.set_index("policy")["collisions"]
    assert collisions["bandcast"] < collisions["stay until busy, sensing all"] / 4
    assert collisions["random"] == pytest.approx(0.5, abs=0.1)
    assert table.loc[0, "sensing_saved"] == 0.75
    assert table.attrs["extra_high"] < 0
    assert "collided less" in table.attrs["verdict"]


def test_on_one_channel_it_stays_silent_where_the_risk_is_high():
    table = rows(log_of(cycles(1000, 1)), most_risk=0.1)
    row = table.loc["bandcast"]
    assert "stayed silent in" in table.attrs["verdict"]
    assert row["collisions"] < 0.01
    assert row["throughput"] > 0.3


def test_a_channel_that_goes_unobserved_is_not_taken_for_free():
    busy = cycles(300, 4).astype(float)
    busy[:, 0], busy[100:, 0] = 0, np.nan
    assert rows(log_of(busy), 2).loc["bandcast", "unscored"] == 0


def test_sense_asks_for_the_unheard_then_the_doubtful_and_never_for_a_carrier():
    busy = np.c_[np.ones(400), cycles(400, 3), np.full(400, np.nan)]
    busy[-60:, 2] = np.nan
    table = bandcast.sense(log_of(busy), 5, threshold_db=0)
    order = ((table["freq_hz"] - 1e8) / 1e5).tolist()
    assert (order[:2], order[-1]) == ([4, 2], 0)
    assert np.isnan(table["p_free"][0])
    assert table["unheard_s"][1] == 60
    assert table["doubt"][1] > 10 * table["doubt"][4]
    assert len(bandcast.sense(log_of(busy), "50%", threshold_db=0)) == 2


@pytest.mark.parametrize(
    ("choice", "cause"),
    [(Choice(0, [0, 1]), "budget is 1")]
    + [(bad, "among channels 0 to 2") for bad in [(7, [0]), (-1, [0]), (0, [-1]), (1.5, []), 0, None]],
)
def test_a_policy_that_breaks_the_rules_is_stopped(choice, cause):
    with pytest.raises(BandcastError, match=cause):
        rows(log_of(cycles(20, 3)), 1, policies={"mine": lambda *_: Scripted(lambda _: choice)})


def test_the_commands(cli):
    log = log_of(cycles(120, 4))
    bandcast.write(log, "log.csv")
    Path("always_two.py").write_text(
        "class Policy:\n"
        "    def __init__(self, n_channels, budget, rng): pass\n"
        "    def choose(self): return 2, [], None\n"
        "    def hear(self, excess_db): pass\n"
    )
    ran = cli(
        "replay", "log.csv", "--threshold", 0, "--budget", "50%", "--policy", "always_two:Policy", "--json"
    )
    mine = json.loads(ran.out)["policies"][1]
    assert mine["collisions"] == pytest.approx(float((log[84:, 2] > 0).mean()))
    assert mine["missed"] is None
    assert cli("replay", "log.csv", "--policy", "always_two:Policy", "-o", "always_two.py").code == 2
    assert "sensing saved" in cli("replay", "log.csv", "--threshold", 0).out
    asked = json.loads(cli("sense", "log.csv", "--threshold", 0, "--budget", 2, "--json").out)["measure"]
    assert [row["freq_hz"] for row in asked] == bandcast.sense(log, 2, threshold_db=0)["freq_hz"].tolist()
    assert "100 kHz" in cli("sense", "log.csv").out
    for bad in ["--budget 0", "--budget many", "--budget 200%", "--risk 2", "--policy no:Such", "-o log.csv"]:
        ran = cli("replay", "log.csv", *bad.split())
        assert (ran.code, ran.err.count("error:")) == (2, 1)


def test_a_plan_sets_the_channels(cli):
    busy = np.zeros((60, 8))
    busy[:, 1] = 1
    bandcast.write(log_of(busy), "log.csv")
    Path("plan.csv").write_text("name,freq_hz,bandwidth_hz\na,100.15M,200k\nb,100.55M,200k\nfar,200M,200k\n")
    given = "log.csv", "--plan", "plan.csv", "--threshold", 0, "--json"
    replayed, asked = (
        json.loads(cli("replay", *given).out),
        json.loads(cli("sense", *given, "--budget", 9).out),
    )
    assert (replayed["channels"], replayed["policies"][0]["collisions"]) == (2, 0)
    assert replayed["freq_hz"] == [100.15e6, 100.55e6]
    assert replayed["unknown"] == asked["unknown"] == ["far"]
    Path("up.csv").write_text("freq_hz,correction_db\n100M,20\n")
    assert json.loads(cli("replay", *given, "--correction", "up.csv").out)["policies"][0]["collisions"] == 1
    assert json.loads(cli("sense", *given, "--correction", "up.csv").out)["use_p_free"] < 0.1
    assert {row["name"]: round(row["p_free"]) for row in asked["measure"]} == {"a": 0, "b": 1}


class Bare:
    pass


class Broken:
    def __init__(self, n_channels, budget, rng):
        pass

    def choose(self):
        return 1 / 0


@pytest.mark.parametrize(
    ("policy", "cause"), [(Bare, r"needs __init__\(n_channels"), (Broken, r"test_replay.py, line \d+ \(Zero")]
)
def test_a_policy_that_fails_is_named_in_one_sentence(scene, policy, cause):
    with pytest.raises(bandcast.BandcastError, match=f"'mine' .*{cause}"):
        bandcast.replay(scene((20, 4)), policies={"mine": policy}, threshold_db=-90)


def test_a_replay_checks_what_it_is_given(scene):
    log = scene((20, 4))
    for scan, options, cause in [
        ("scan.csv", {}, "bandcast.read"),
        (log * np.nan, {}, "no observed level"),
        (log, {"policies": [Broken]}, "by name"),
    ]:
        with pytest.raises(bandcast.BandcastError, match=cause):
            bandcast.replay(scan, **options)
