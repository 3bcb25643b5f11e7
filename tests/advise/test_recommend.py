import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bandcast
from bandcast import spectrum
from bandcast.advise.ranking import best_apart
from bandcast.channels import Channels


def scene(shape, *users, sag_db=0.0, hop=None, seed=0):
    """Noise in 10 kHz bins from 100 MHz up, plus users of (sweeps, bins, SNR in dB)."""
    power = np.ones(shape)
    for sweeps, bins, snr_db in users:
        power[sweeps, bins] += 10 ** (snr_db / 10)
    power *= np.random.default_rng(seed).gamma(30, 1 / 30, shape)
    time = np.datetime64("2024-01-01") + np.arange(shape[0]) * np.timedelta64(10, "s")
    freq_hz = 100.005e6 + 1e4 * np.arange(shape[1])
    return spectrum.build(10 * np.log10(power) - 100 - sag_db, time=time, freq_hz=freq_hz, hop=hop)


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
    chosen = best_apart(Channels(freq_hz, np.full(8, 3.0), np.zeros(8), np.ones(8)), score, count)
    sets = [list(some) for n in range(1, count + 1) for some in combinations(range(8), n)]
    best = max((some for some in sets if (np.diff(freq_hz[some]) >= 3).all()), key=lambda s: score[s].sum())
    assert sorted(chosen) == best


@pytest.mark.parametrize("sweeps", [1, 10, 300])
def test_picks_fill_the_gaps_between_signals(sweeps):
    log = scene((sweeps, 200), *[(ALWAYS, slice(*bins), 20) for bins in [(80, 93), (113, 130), (140, 150)]])
    picks = recommend(log, count=3, band_hz="100.8M:101.5M")
    assert sorted(picks.freq_hz) == [100.98e6, 101.08e6, 101.35e6]
    assert picks.p_clear.isna().all() if sweeps < 300 else (picks.p_clear > 0.9).all()
    assert bool(picks.attrs["cautions"]) == (sweeps < 300)
    assert "permitted" in picks.attrs["notice"]


def test_band_and_ignore_hold_and_a_shortfall_is_told():
    picks = recommend(scene((60, 300)), count=9, band_hz="100.503M:101.51M", ignore_hz=["100.71M:101.203M"])
    low_hz, high_hz = np.sort(picks.freq_hz) - 50e3, np.sort(picks.freq_hz) + 50e3
    assert len(picks) == 5
    assert (low_hz[1:] >= high_hz[:-1]).all()
    assert (
        ((low_hz >= 100.503e6) & (high_hz <= 100.71e6)) | ((low_hz >= 101.203e6) & (high_hz <= 101.51e6))
    ).all()
    assert "Only 5 of the 9" in picks.attrs["cautions"][0]


def test_busy_picks_are_called_so():
    picks = recommend(scene((100, 200), (ALWAYS, slice(50, 90), 20)), count=2, band_hz="100.5M:100.9M")
    assert (picks.p_clear < 0.1).all()
    assert "No channel is likely" in picks.attrs["cautions"][0]


@pytest.mark.parametrize("fitted", [False, True])
def test_chance_is_for_the_whole_horizon_and_false_alarms_do_not_add_up(fitted):
    on = markov_users(4000, 0.03, 0.1, 1)[:, 0]
    on[-5:] = False
    log = scene((4000, 80), (on, slice(0, 40), 20))
    picks = recommend(log, "400k", count=2, model=bandcast.fit(log, "markov") if fitted else "markov")
    assert picks.freq_hz.tolist() == [100.6e6, 100.2e6]
    assert picks.p_clear[0] == pytest.approx(0.999**12, abs=0.02)
    assert picks.p_clear[1] == pytest.approx(0.97**12, abs=0.08)


def test_chances_are_calibrated_on_held_out_sweeps():
    on = markov_users(5000, np.geomspace(0.003, 0.08, 24), 0.08, 24)
    picks = recommend(scene(on.shape, *[(on[:, user], user, 20) for user in range(24)]), "10k")
    table = pd.DataFrame(picks.attrs["calibration"])
    assert np.average(abs(table.predicted - table.observed), weights=table["count"]) < 0.05
    assert not on[-1, ((picks.freq_hz - 100e6) // 1e4).astype(int)].any()


def test_the_check_knows_nothing_of_the_sweeps_that_it_is_checked_on():
    """A floor or a shortlist from the whole log would dodge the signal that starts in the last 30%."""
    picks = recommend(scene((600, 2000), (slice(420, None), slice(0, 1000), 15)), model="climatology")
    table = pd.DataFrame(picks.attrs["calibration"])
    assert np.average(table.predicted - table.observed, weights=table["count"]) > 0.2
    assert (picks.freq_hz > 110e6).all()


@pytest.mark.parametrize("sweeps", [1, 400])
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("threshold_db", [None, -97.5])
def test_sag_never_wins(sweeps, labelled, threshold_db):
    place = np.arange(640) % 80
    sag_db = 6 * ((place - 39.5) / 39.5) ** 4
    log = scene((sweeps, 640), sag_db=sag_db, hop=np.arange(640) // 80 if labelled else None)
    picks = recommend(log, "50k", threshold_db=threshold_db)
    assert np.interp(picks.freq_hz, log.freq, sag_db).max() < 1


def test_ties_go_to_the_lower_level_and_the_greater_distance():
    picks = recommend(scene((400, 200), (ALWAYS, slice(0, 10), 30)), count=1)
    assert picks.distance_hz[0] > 1e6
    faint = scene((400, 200), (ALWAYS, slice(0, 10), 30), (np.arange(400) % 5 == 0, slice(160, 200), 5))
    assert (recommend(faint, threshold_db=-90).freq_hz < 101.6e6).all()


def test_barely_observed_channels_are_never_picked():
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
        ({"count": 0}, "count"),
        ({"horizon": "soon"}, "duration"),
        ({"model": "oracle"}, "oracle"),
    ],
)
def test_bad_options_name_their_cause(options, cause):
    with pytest.raises(bandcast.BandcastError, match=cause):
        recommend(scene((1, 100)), **options)


def test_command(cli):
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
def test_a_channel_that_was_just_taken_is_not_called_clear(family, fitted, history):
    log = scene((320, 40), (slice(312 if history > 10 else 300, None), ALWAYS, 20))
    picks = recommend(log[-history:], model=bandcast.fit(log[:300], family) if fitted else family)
    assert (picks.p_clear < 0.2).all()


def test_chances_fall_down_the_list_and_small_ones_do_not_all_tie():
    assert recommend(scene((400, 300)), count=12).p_clear.is_monotonic_decreasing
    often = np.random.default_rng(0).random(600) < 0.24
    often[-1] = False
    log = scene((600, 64), (often, slice(16, 64), 10), (slice(570, None), slice(0, 16), 12))
    assert recommend(log, "160k").freq_hz.iloc[-1] == 100.08e6


def test_a_pick_that_was_not_heard_lately_says_so():
    log = scene((300, 20))
    log[-60:, :10] = np.nan
    picks = recommend(log, count=2).sort_values("freq_hz")
    assert picks.unheard_s.tolist() == [600, 0]
    assert ["not observed in the last 10 min" in reason for reason in picks.reason] == [True, False]


@pytest.mark.parametrize("fitted", [False, True])
def test_an_empty_channel_stays_clear_over_a_long_horizon(fitted):
    log = scene((3000, 20), (np.arange(3000) % 200 == 0, slice(0, 10), 10))
    model = bandcast.fit(log, "markov", "1h") if fitted else "markov"
    picks = recommend(log, count=2, horizon="1h", model=model)
    assert picks.freq_hz.tolist() == [100.15e6, 100.05e6]
    assert 0.9 < picks.p_clear[0] < 0.989
    assert picks.p_clear[1] < 0.4
