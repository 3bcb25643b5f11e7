import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bandcast
from bandcast.advise.picks.backups import Failures
from bandcast.advise.ranking import best_apart
from bandcast.channels import Channels


def recommend(log, bandwidth_hz="100k", **options):
    return bandcast.recommend(log, bandwidth_hz, **{"model": "markov", **options})


def markov_users(n, start, stop, count, seed=0):
    rng, on = np.random.default_rng(seed), np.zeros((n, count), bool)
    for t in range(1, n):
        on[t] = rng.random(count) < np.where(on[t - 1], 1 - stop, start)
    return on


ALWAYS = slice(None)


@given(seed=st.integers(0, 999), count=st.integers(1, 4))
def test_the_chosen_set_is_the_best_one(seed, count):
    rng = np.random.default_rng(seed)
    freq_hz, score = np.sort(rng.choice(14, 8, replace=False)).astype(float), rng.random(8) + 0.01
    half_hz, guard_hz = rng.integers(1, 5, 8) / 2, rng.integers(2)
    chosen = best_apart(Channels(freq_hz, 2 * half_hz, np.zeros(8), np.ones(8), None, guard_hz), score, count)
    sets = [list(some) for n in range(1, count + 1) for some in combinations(range(8), n)]
    low_hz, high_hz = freq_hz - half_hz, freq_hz + half_hz
    apart = [some for some in sets if (low_hz[some][1:] >= high_hz[some][:-1] + guard_hz).all()]
    best = max(apart, key=lambda some: score[some].sum())
    assert sorted(chosen) == best


@pytest.mark.parametrize("sweeps", [1, 10, 300])
def test_picks_fill_the_gaps_between_signals(scene, sweeps):
    log = scene((sweeps, 200), *[(ALWAYS, slice(*bins), 20) for bins in [(80, 93), (113, 130), (140, 150)]])
    picks = recommend(log, count=3, band_hz="100.8M:101.5M")
    assert sorted(picks.freq_hz) == [100.98e6, 101.08e6, 101.35e6]
    assert picks.p_clear.isna().all() if sweeps < 300 else (picks.p_clear > 0.9).all()
    assert bool(picks.attrs["cautions"]) == (sweeps < 300)
    assert "permitted" in picks.attrs["notice"]


def test_band_and_ignore_hold_and_a_shortfall_is_told(scene):
    picks = recommend(scene((60, 300)), count=9, band_hz="100.503M:101.51M", ignore_hz=["100.71M:101.203M"])
    low_hz, high_hz = np.sort(picks.freq_hz) - 50e3, np.sort(picks.freq_hz) + 50e3
    assert len(picks) == 5
    assert (low_hz[1:] >= high_hz[:-1]).all()
    assert (
        ((low_hz >= 100.503e6) & (high_hz <= 100.71e6)) | ((low_hz >= 101.203e6) & (high_hz <= 101.51e6))
    ).all()
    assert "Only 5 of the 9" in picks.attrs["cautions"][0]


def test_busy_picks_are_called_so(scene):
    picks = recommend(scene((100, 200), (ALWAYS, slice(50, 90), 20)), count=2, band_hz="100.5M:100.9M")
    assert (picks.p_clear < 0.1).all()
    assert "No channel is likely" in picks.attrs["cautions"][0]


@pytest.mark.parametrize("fitted", [False, True])
def test_chance_is_for_the_whole_horizon_and_false_alarms_do_not_add_up(scene, fitted):
    on = markov_users(4000, 0.03, 0.1, 1)[:, 0]
    on[-5:] = False
    log = scene((4000, 80), (on, slice(0, 40), 20))
    picks = recommend(log, "400k", count=2, model=bandcast.fit(log, "markov") if fitted else "markov")
    assert picks.freq_hz.tolist() == [100.6e6, 100.2e6]
    assert picks.p_clear[0] == pytest.approx(0.999**12, abs=0.02)
    assert picks.p_clear[1] == pytest.approx(0.97**12, abs=0.08)


def test_chances_are_calibrated_on_held_out_sweeps(scene):
    on = markov_users(5000, np.geomspace(0.003, 0.08, 24), 0.08, 24)
    picks = recommend(scene(on.shape, *[(on[:, user], user, 20) for user in range(24)]), "10k")
    table = pd.DataFrame(picks.attrs["calibration"])
    assert np.average(abs(table.predicted - table.observed), weights=table["count"]) < 0.05
    assert not on[-1, ((picks.freq_hz - 100e6) // 1e4).astype(int)].any()


def test_the_check_knows_nothing_of_the_sweeps_that_it_is_checked_on(scene):
    """A floor or a shortlist from the whole log would dodge the signal that starts in the last 30%."""
    picks = recommend(scene((600, 2000), (slice(420, None), slice(0, 1000), 15)), model="climatology")
    table = pd.DataFrame(picks.attrs["calibration"])
    assert np.average(table.predicted - table.observed, weights=table["count"]) > 0.2
    assert (picks.freq_hz > 110e6).all()


@pytest.mark.parametrize("sweeps", [1, 400])
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("threshold_db", [None, -97.5])
def test_sag_never_wins(scene, sweeps, labelled, threshold_db):
    place = np.arange(640) % 80
    sag_db = 6 * ((place - 39.5) / 39.5) ** 4
    log = scene((sweeps, 640), sag_db=sag_db, hop=np.arange(640) // 80 if labelled else None)
    picks = recommend(log, "50k", threshold_db=threshold_db)
    assert np.interp(picks.freq_hz, log.freq, sag_db).max() < 1


def test_ties_go_to_the_lower_level_and_the_greater_distance(scene):
    picks = recommend(scene((400, 200), (ALWAYS, slice(0, 10), 30)), count=1)
    assert picks.distance_hz[0] > 1e6
    faint = scene((400, 200), (ALWAYS, slice(0, 10), 30), (np.arange(400) % 5 == 0, slice(160, 200), 5))
    assert (recommend(faint, threshold_db=-90).freq_hz < 101.6e6).all()


def test_barely_observed_channels_are_never_picked(scene):
    log = scene((300, 60), (np.arange(300) % 7 == 0, slice(0, 20), 20))
    log[:, 20:40] = log[:-5, 40:] = np.nan
    assert sorted(recommend(log).freq_hz) == [100.05e6, 100.15e6]
    with pytest.raises(bandcast.BandcastError, match="observed"):
        recommend(log, band_hz="100.2M:100.6M")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bandwidth_hz": "5M"}, "No channel of 5 MHz fits"),
        ({"bandwidth_hz": 0}, "above zero"),
        ({"ignore_hz": (99e6, 200e6)}, "ignored"),
        ({"band_hz": "1G:2G"}, "inside the band"),
        ({"ignore_hz": "100.1:100.3"}, "100.1M:100.3M"),
        ({"bandwidth_hz": "125"}, "as in 125k"),
        ({"count": 0}, "count"),
        ({"horizon": "soon"}, "duration"),
        ({"model": "oracle"}, "oracle"),
    ],
)
def test_bad_options_name_their_cause(scene, options, cause):
    with pytest.raises(bandcast.BandcastError, match=cause):
        recommend(scene((1, 100)), **options)


def test_command(scene, cli):
    log = scene((200, 100), (ALWAYS, slice(0, 30), 20))
    bandcast.write(log, "scan.nc")
    bandcast.fit(log, "markov").save("band.model")
    ran = cli("recommend", "scan.nc", "--bandwidth", "100k", "--horizon", "1min", "--model", "markov")
    assert ("clear for 60 s" in ran.out, "permitted" in ran.out) == (True, True)
    data = json.loads(cli("recommend", "scan.nc", "--model", "band.model", "-n", 2, "--json").out)
    assert [pick["freq_hz"] > 100.3e6 and pick["p_clear"] > 0.9 for pick in data["channels"]] == [True] * 2
    assert "permitted" in cli("recommend", "scan.nc", "--model", "markov", "-o", "picks.csv").err
    assert len(pd.read_csv("picks.csv")) == 4


@pytest.mark.parametrize(("fitted", "history"), [(False, 320), (True, 320), (True, 10)])
@pytest.mark.parametrize("family", ["markov", "climatology"])
def test_a_channel_that_was_just_taken_is_not_called_clear(scene, family, fitted, history):
    log = scene((320, 40), (slice(312 if history > 10 else 300, None), ALWAYS, 20))
    picks = recommend(log[-history:], model=bandcast.fit(log[:300], family) if fitted else family)
    assert (picks.p_clear < 0.2).all()


def test_chances_fall_down_the_list_and_small_ones_do_not_all_tie(scene):
    assert recommend(scene((400, 300)), count=12).p_clear.is_monotonic_decreasing
    often = np.random.default_rng(0).random(600) < 0.24
    often[-1] = False
    log = scene((600, 64), (often, slice(16, 64), 10), (slice(570, None), slice(0, 16), 12))
    assert recommend(log, "160k").freq_hz.iloc[-1] == 100.08e6


def test_a_pick_that_was_not_heard_lately_says_so(scene):
    log = scene((300, 20))
    log[-60:, :10] = np.nan
    picks = recommend(log, count=2).sort_values("freq_hz")
    assert picks.unheard_s.tolist() == [600, 0]
    assert ["not observed in the last 10 min" in reason for reason in picks.reason] == [True, False]


@pytest.mark.parametrize("fitted", [False, True])
def test_an_empty_channel_stays_clear_over_a_long_horizon(scene, fitted):
    log = scene((3000, 20), (np.arange(3000) % 200 == 0, slice(0, 10), 10))
    model = bandcast.fit(log, "markov", "1h") if fitted else "markov"
    picks = recommend(log, count=2, horizon="1h", model=model)
    assert picks.freq_hz.tolist() == [100.15e6, 100.05e6]
    assert 0.9 < picks.p_clear[0] < 0.989
    assert picks.p_clear[1] < 0.4


def test_a_guard_keeps_picks_from_signals_and_from_each_other(scene):
    log = scene((60, 200), (ALWAYS, slice(60, 70), 20), (ALWAYS, slice(121, 130), 20))
    assert len(recommend(log, count=9, band_hz="100.7M:101.21M")) == 5
    picks = recommend(log, count=9, band_hz="100.7M:101.21M", guard_hz="50k", sure=0.5)
    centres_hz = np.sort(picks.freq_hz)
    assert (len(picks), centres_hz[0] >= 100.8e6, centres_hz[-1] <= 101.11e6) == (3, True, True)
    assert np.diff(centres_hz).min() >= 150e3


@pytest.mark.parametrize("fitted", [False, True])
def test_an_access_rule_keeps_only_the_channels_that_meet_it(scene, fitted):
    on = markov_users(1500, 0.05, 0.2, 1)[:, 0]
    on[-5:] = False
    # Always 8 dB up but under the limit; over it now and then; always over it.
    log = scene((1500, 100), (ALWAYS, slice(0, 10), 8), (on, slice(10, 20), 25), (ALWAYS, slice(20, 30), 25))
    options = {"band_hz": "100M:100.3M", "model": bandcast.fit(log, "markov") if fitted else "markov"}
    assert recommend(log, threshold_db=-85, sure="90%", **options).freq_hz.tolist() == [100.05e6]
    loose = recommend(log, threshold_db=-85, sure=0.3, **options)
    starts = on[1:][~on[:-1]].mean()
    assert loose.p_clear[1] == pytest.approx((1 - starts) ** 12, abs=0.06)
    none = recommend(log, threshold_db=-99, sure=0.9, backups=1, **options)
    assert (len(none), "No channel is 90% sure" in none.attrs["cautions"][0]) == (0, True)


def test_a_short_log_meets_no_rule(scene):
    picks = recommend(scene((5, 100)), sure=0.5)
    assert (len(picks), "can be shown" in picks.attrs["cautions"][0]) == (0, True)


@pytest.mark.parametrize("block", [20, 400])
def test_backups_fail_separately(scene, block):
    """The best channels all belong to one user. A busier one, with a user of its own, is the backup."""
    on = markov_users(2000, np.array([0.015, 0.03]), 0.2, 2, seed=1)
    on[-5:] = False
    log = scene((2000, block + 30), (on[:, 0], slice(0, block), 20), (on[:, 1], slice(block, block + 10), 20))
    options = {"band_hz": (100e6, 100e6 + 1e4 * (block + 10)), "threshold_db": -90}
    first, second = 0.985**12, 0.97**12
    plain = recommend(log, count=2, **options)
    assert plain.p_any[1] == pytest.approx(plain.p_clear[0], abs=0.015)
    picks = recommend(log, count=1, backups=1, **options)
    assert picks.role.tolist() == ["main", "backup"]
    assert picks.freq_hz[1] == 100e6 + 1e4 * (block + 5)
    assert picks.p_any[1] == pytest.approx(1 - (1 - first) * (1 - second), abs=0.03)


def test_the_chance_that_one_stays_clear_matches_a_common_cause():
    rng = np.random.default_rng(0)
    windows = (rng.random((8000, 1)) < 0.1) | (rng.random((8000, 3)) < [0.1, 0.2, 0.3])
    found = Channels(np.arange(3.0), np.ones(3), np.zeros(3), np.ones(3))
    p_any = Failures.of(1 - windows.mean(0), windows.astype(float), found).p_any(seed=0)
    # A copula is no common cause: it matches each pair, and for three it is a little hopeful.
    assert p_any[:2] == pytest.approx([0.9 * 0.9, 0.9 * (1 - 0.1 * 0.2)], abs=0.01)
    assert p_any[2] == pytest.approx(0.9 * (1 - 0.1 * 0.2 * 0.3), abs=0.025)


def test_several_logs_leave_what_is_clear_in_all(scene, cli):
    here = scene((100, 200), (ALWAYS, slice(0, 20), 20))
    there = scene((80, 100), (ALWAYS, slice(15, 25), 20), bin_hz=2e4, seed=1) + 30
    there = there.assign_coords(time=there.time + np.timedelta64(1, "D"))
    picks = recommend([here, there], count=1, band_hz="100M:100.5M")
    assert (picks.freq_hz[0], picks.p_clear[0] > 0.9) == (100.25e6, True)
    assert np.isnan(recommend([here, there[:1]], count=1, band_hz="100M:100.5M").p_clear[0])
    with pytest.raises(bandcast.BandcastError, match="all of the logs"):
        recommend([here, here.assign_coords(freq=here.freq + 1e9)])
    for name, log in {"a": here[:50], "b": here[50:], "c": there}.items():
        bandcast.write(log, f"{name}.nc")
    ran = cli(
        "recommend",
        "a.nc",
        "c.nc",
        "b.nc",
        "--bandwidth=100k",
        "--band=100M:100.5M",
        "--json",
        "--model=markov",
    )
    data = json.loads(ran.out)
    assert (data["logs"], data["channels"][0]["freq_hz"]) == (["a.nc, b.nc", "c.nc"], 100.25e6)
    assert data["channels"][1]["p_clear"] < 0.1
    assert "a.nc and b.nc are read as one log" in ran.err
    ran = cli("recommend", "a.nc", "b.nc", "--apart", "--json", "--model=markov")
    assert (json.loads(ran.out)["logs"], "one log" in ran.err) == (["a.nc", "b.nc"], False)
