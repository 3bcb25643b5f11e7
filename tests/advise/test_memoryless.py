import numpy as np
import pytest

import bandcast
from bandcast.advise.memoryless import is_memoryless

SWEEP = np.arange(3000)


@pytest.mark.parametrize(("start", "stop"), [(0.001, 1), (0.08, 0.2), (0.3, 0.7)])
def test_markov_chains_pass(start, stop):
    rng, on = np.random.default_rng(0), np.zeros((1000, 400), bool)
    for t in range(1, len(on)):
        on[t] = rng.random(400) < np.where(on[t - 1], 1 - stop, start)
    # Of 50 bands tested at 5%, more than 7 fail once in 300 tries.
    assert sum(not is_memoryless(band - 0.5) for band in np.split(on, 50, axis=1)) <= 7


@pytest.mark.parametrize(
    "chance",
    [
        SWEEP % 120 == 0,
        SWEEP % 50 < 10,
        np.where(SWEEP < 1500, 0.01, 0.06),
        np.where(SWEEP < 2970, 0.003, 0.3),
        np.where(SWEEP < 2700, 0.1, 0),
        np.where(SWEEP % 500 < 60, 0.3, 0.001),
        np.where(SWEEP < 2990, 0.01, 1),
        SWEEP % 600 < 20,
        SWEEP % 1440 > 900,
        np.where(SWEEP % 500 == 7, 1, 0.001),
        np.where(SWEEP % 240 == 7, 1, 0.01),
    ],
    ids=[
        "beacon",
        "cycle",
        "rise",
        "newcomer",
        "gone",
        "clusters",
        "taken",
        "five",
        "two days",
        "rare",
        "hidden",
    ],
)
def test_one_channel_with_a_pattern_fails_the_band(chance):
    draws = np.random.default_rng(0).random((3000, 8))
    on = draws < 0.01
    assert is_memoryless(on - 0.5)
    on[:, 3] = draws[:, 3] < chance
    assert not is_memoryless(on - 0.5)


def test_a_daily_swing_shows_in_the_band_as_a_whole():
    draws = np.random.default_rng(0).random((3000, 16))
    assert is_memoryless((draws < 0.003) - 0.5)
    assert not is_memoryless((draws < np.where(SWEEP % 750 < 375, 0.001, 0.005)[:, None]) - 0.5)


def test_a_beacon_heard_five_times_is_seen_coming(scene):
    on = np.random.default_rng(0).random(2995) < 0.005
    log = scene((2995, 8), (SWEEP[:2995] % 600 < 20, slice(0, 4), 15), (on, slice(4, 8), 15), bin_hz=25e3)
    assert bandcast.blocklist(log, bandwidth_hz="100k", keep=0)["blocked"].tolist() == [True, False]


def test_a_short_record_proves_nothing():
    assert not is_memoryless(np.full((100, 2), -1.0))


@pytest.fixture(scope="module")
def packets(scene):
    """The eight EU868 channels, each hit by chance in a share of the sweeps. The best ones sag."""
    shares = np.array([0.04, 0.004, 0.02, 0.08, 0.1, 0.06, 0.12, 0.15])
    on = np.random.default_rng(0).random((3000, 8)) < shares
    users = [(on[:, n], slice(8 + 8 * n, 12 + 8 * n), 15) for n in range(8)]
    sag_db = 3 * np.exp(-(((np.arange(80) - 22) / 7) ** 2))
    return scene((3000, 80), *users, low_hz=866.85e6, bin_hz=25e3, sag_db=sag_db), on.mean(0)


def test_random_packets_get_the_chance_that_their_share_implies(packets):
    log, shares = packets
    picks = bandcast.recommend(log, plan="eu868", count=3)
    assert (picks.name.tolist(), picks.attrs["model"]) == (["4", "5", "3"], "markov")
    # The rates are pooled a little, and false alarms add up to 1.2%.
    assert picks.p_clear.tolist() == pytest.approx((1 - shares[[1, 2, 0]]) ** 12, abs=0.03)


def test_where_nothing_stays_clear_the_least_busy_comes_first(packets):
    picks = bandcast.recommend(packets[0], plan="eu868", horizon="24h")
    assert picks.name.tolist() == ["4", "5", "3", "0"]


def test_idle_channels_need_no_forecast_of_the_busy_ones(scene):
    picks = bandcast.recommend(scene((800, 60), (SWEEP[:800] % 40 < 5, slice(0, 20), 20)), "100k", count=2)
    assert (picks.attrs["model"], picks.freq_hz.min() > 100.2e6, picks.p_clear.min() > 0.97) == (
        "markov",
        True,
        True,
    )
