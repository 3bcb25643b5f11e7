"""Hoppers from burst tables whose truth is known. The detector plays no part."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bandcast
from bandcast import hops

SPACING_HZ, WIDTH_HZ, FIRST_HZ = 25e3, 20e3, 902.2e6


def measured(start_s, length_s, freq_hz, seed=0, width_hz=WIDTH_HZ, error=0.03, dwell_s=None):
    """Bursts with the errors of a detector, as shares of the dwell and the bandwidth."""
    rng = np.random.default_rng(seed)
    start_s, length_s, freq_hz = np.broadcast_arrays(start_s, length_s, freq_hz)
    early, late, high, wide = rng.normal(0, error, (4, len(start_s)))
    dwell_s = dwell_s or length_s.min()
    return pd.DataFrame(
        {
            "start_s": start_s + early * dwell_s,
            "stop_s": start_s + length_s + late * dwell_s,
            "freq_hz": freq_hz + high * width_hz,
            "bandwidth_hz": width_hz * np.exp(2 * wide),
            "snr_db": 15.0,
        }
    )


def hopper(channel, slot=None, slot_s=0.01, dwell_s=0.008, start_s=0.123, **options):
    slot = np.arange(len(channel)) if slot is None else slot
    return measured(start_s + slot * slot_s, dwell_s, FIRST_HZ + SPACING_HZ * np.asarray(channel), **options)


def fixed(freq_hz, length_s, span_s, seed, duty=0.2):
    rng = np.random.default_rng(seed)
    start_s = np.cumsum(length_s * (1.2 + rng.exponential(1 / duty - 1.2, int(span_s * duty / length_s))))
    return measured(start_s, length_s, freq_hz, seed)


def together(*tables):
    return pd.concat(tables, ignore_index=True)


def share_right(found, slot, channel):
    heard = dict(zip(found.slots, found.channels, strict=True))
    return np.mean([heard.get(s) == c for s, c in zip(slot - slot[0], channel - channel.min(), strict=True)])


@given(
    seed=st.integers(0, 10_000),
    channels=st.integers(4, 200),
    count=st.integers(60, 2000),
    duty=st.floats(0.05, 1),
    lost=st.floats(0, 0.5),
)
def test_grid_clock_and_missed_slots(seed, channels, count, duty, lost):
    rng = np.random.default_rng(seed)
    slot = np.flatnonzero(rng.random(count) >= lost)
    channel = rng.integers(channels, size=len(slot))
    (found,) = hops.find(hopper(channel, slot, dwell_s=0.01 * duty, seed=seed))
    assert found.spacing_hz == pytest.approx(SPACING_HZ, rel=0.02)
    assert found.slot_s == pytest.approx(0.01, rel=0.005)
    assert found.dwell_s == pytest.approx(0.01 * duty, rel=0.05)
    assert share_right(found, slot, channel) == 1
    sequence = found.sequence
    assert list(sequence["slot"]) == list(range(np.ptp(slot) + 1))
    assert list(sequence["slot"][~sequence["missed"]]) == list(slot - slot[0])
    assert sequence["channel"].isna().equals(sequence["missed"])
    assert np.allclose(sequence["start_s"], 0.123 + 0.01 * (slot[0] + sequence["slot"]), atol=0.002)


@pytest.mark.parametrize("used", [[0, 2, 5, 9, 14], [0, 1, 2, 3, 70, 71, 72], [0, 2, 4, 6, 8, 10, 11]])
def test_unused_channels_keep_their_numbers(used):
    channel = np.random.default_rng(1).choice(used, 300)
    (found,) = hops.find(hopper(channel))
    assert list(found.channels) == list(channel)
    assert np.allclose(found.channels_hz, FIRST_HZ + SPACING_HZ * np.arange(used[-1] + 1), atol=500)


def test_uneven_channels_are_numbered_in_order():
    freq_hz = np.array([0, 71.3e3, 118.1e3, 240.9e3, 299.2e3, 431.7e3, 476.6e3])
    channel = np.random.default_rng(2).integers(7, size=200)
    (found,) = hops.find(measured(0.01 * np.arange(200), 0.008, freq_hz[channel], error=0.01))
    assert found.spacing_hz is None
    assert list(found.channels) == list(channel)


@pytest.mark.parametrize("twice", [0.1, 0.7])
def test_a_stay_of_two_slots_is_two_hops(twice):
    rng = np.random.default_rng(3)
    stay, channel = 1 + (rng.random(300) < twice), np.cumsum(rng.integers(1, 16, 300)) % 16
    start_s = 0.01 * (np.cumsum(stay) - stay)
    (found,) = hops.find(measured(start_s, 0.01 * stay, SPACING_HZ * channel))
    assert list(found.channels) == list(channel.repeat(stay))
    assert found.missed == 0
    assert found.dwell_s == pytest.approx(0.01, rel=0.02)


def test_pieces_of_weak_hops_do_not_halve_the_dwell():
    rng = np.random.default_rng(3)
    channel = np.cumsum(rng.integers(1, 8, 300)) % 8
    bursts = hopper(channel, dwell_s=0.01)
    bursts.loc[5::4, "stop_s"] -= 0.01 * rng.uniform(0.2, 0.6, len(bursts[5::4]))
    (found,) = hops.find(bursts)
    assert (list(found.channels), found.slot_s) == (list(channel), pytest.approx(0.01, rel=0.01))


def test_a_burst_that_bridges_a_visit_to_another_channel():
    channel = np.cumsum(np.random.default_rng(3).integers(1, 8, 100)) % 8
    channel[50:55] = 1, 1, 7, 1, 1
    bursts = hopper(channel)
    bursts.loc[50, "stop_s"] = bursts.loc[54, "stop_s"]
    (found,) = hops.find(bursts.drop([51, 53, 54]))
    assert list(found.channels) == list(channel)
    assert np.allclose(found.hops["start_s"], 0.123 + 0.01 * np.arange(100), atol=0.002)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("place", "length_s"), [(3, 0.008), (7.5, 0.008), (5, 0.018), (30, 0.003)])
def test_fixed_traffic_is_left_out(place, length_s, seed):
    rng = np.random.default_rng(seed)
    slot = np.flatnonzero(rng.random(600) > 0.1)
    channel = rng.integers(16, size=len(slot))
    other = fixed(FIRST_HZ + place * SPACING_HZ, length_s, 5.8, seed, duty=0.3)
    bursts = together(hopper(channel, slot), other[other["start_s"].between(0.2, 5.8)])
    (found,) = hops.find(bursts)
    assert share_right(found, slot, channel) > 0.98
    assert (found.hops["burst"] >= len(slot)).mean() < 0.02


@pytest.mark.parametrize(("slot_s", "start_s"), [(0.02, 0.123), (0.0137, 0.2), (0.004, 0.1), (0.05, 0.3)])
def test_two_hoppers_of_different_dwell(slot_s, start_s):
    rng = np.random.default_rng(4)
    slots = [np.flatnonzero(rng.random(int(5 / s)) > 0.1) for s in (0.01, slot_s)]
    one, other = (rng.integers(16, size=len(slot)) for slot in slots)
    bursts = together(
        hopper(one, slots[0], dwell_s=0.01), hopper(other, slots[1], slot_s, slot_s, start_s, seed=1)
    )
    found = sorted(hops.find(bursts), key=lambda hopper: abs(hopper.slot_s - 0.01))
    assert len(found) == 2
    assert share_right(found[0], slots[0], one) > 0.99
    assert share_right(found[1], slots[1], other) > 0.99


@pytest.mark.parametrize("fragments", [3, 12, 40])
def test_headers_and_fragments_are_one_hopper(fragments):
    length_s = np.r_[[0.233] * 3, [0.1024] * fragments]
    channel = np.cumsum(np.random.default_rng(5).integers(1, 35, len(length_s))) % 35
    bursts = measured(np.cumsum(length_s) - length_s, length_s, 3906.25 * channel, width_hz=500, error=0.02)
    (found,) = hops.find(bursts)
    assert list(found.channels) == list(channel - channel.min())
    assert (found.slot_s, found.missed) == (None, 0)


def test_a_drifting_clock_a_pause_and_sparse_slots():
    rng = np.random.default_rng(6)
    slot = np.flatnonzero(rng.random(60_000) < 0.15)
    channel = rng.integers(16, size=len(slot))
    start_s = 0.01 * slot + 0.03 * np.sin(slot / 1e4) + 3600.0037 * (slot > 30_000)
    (found,) = hops.find(measured(start_s, 0.004, SPACING_HZ * channel))
    assert list(found.channels) == list(channel)
    assert np.sum(np.diff(found.slots) != np.diff(slot)) == 1
    assert len(found.sequence) < 60_000


def test_a_hopper_without_a_clock():
    rng = np.random.default_rng(7)
    channel = rng.integers(8, size=80)
    (found,) = hops.find(measured(np.cumsum(rng.uniform(1, 9, 80)), 0.06, SPACING_HZ * channel))
    assert (found.slot_s, list(found.channels)) == (None, list(channel))


@given(seed=st.integers(0, 10_000), count=st.integers(1, 4), periodic=st.booleans())
def test_fixed_transmitters_do_not_hop(seed, count, periodic):
    rng = np.random.default_rng(seed)
    tables = [
        measured(rng.random() + rng.uniform(0.1, 0.3) * np.arange(40), 0.008, SPACING_HZ * place, seed)
        if periodic
        else fixed(SPACING_HZ * place, 0.008, 3, seed + place)
        for place in rng.choice(20, count, replace=False)
    ]
    assert hops.find(together(*tables)) == []


@pytest.mark.parametrize("count", [3, 5, 8])
def test_fixed_transmitters_that_share_a_period_do_not_hop(count):
    rng = np.random.default_rng(9)
    for seed in range(15):
        start_s = 0.2 * (rng.random(count) + np.arange(30)[:, None])
        bursts = measured(start_s.ravel(), 0.008, np.tile(SPACING_HZ * np.arange(count), 30), seed)
        assert hops.find(bursts[rng.random(len(bursts)) > 0.1]) == []


@pytest.mark.parametrize(("length", "heard"), [(3, 3), (4, 3), (5, 5), (8, 5), (16, 8), (50, 10)])
def test_a_short_cycle_hops_though_part_of_it_is_out_of_band(length, heard):
    for seed in range(4):
        channel = np.tile(np.random.default_rng(seed).permutation(length), 20)
        slot = np.flatnonzero(channel < heard)
        (found,) = hops.find(hopper(channel[slot], slot, seed=seed))
        assert share_right(found, slot, channel[slot]) == 1


@given(seed=st.integers(0, 10_000), count=st.integers(0, 400))
def test_scattered_bursts_do_not_hop(seed, count):
    rng = np.random.default_rng(seed)
    start_s, length_s, freq_hz = rng.uniform([0, 1e-3, 0], [5, 0.02, 1e6], (count, 3)).T
    assert hops.find(measured(start_s, length_s, freq_hz, dwell_s=1e-3)) == []


def test_labels_follow_the_rows_of_any_table():
    channel = np.random.default_rng(8).integers(8, size=50)
    bursts = together(hopper(channel), fixed(0, 0.05, 1, 0)).sample(frac=1, random_state=0)
    labelled = hops.labelled(bursts, hops.find(bursts)).sort_index()
    assert list(labelled["channel"][:50]) == list(channel)
    assert labelled["hopper"][50:].isna().all()
    assert hops.labelled(bursts, [])["hopper"].isna().all()


def test_bad_tables_are_refused():
    with pytest.raises(bandcast.BandcastError, match="needs numbers in the columns"):
        hops.find(pd.DataFrame({"start_s": [1.0]}))
    with pytest.raises(bandcast.BandcastError, match="Row 0"):
        hops.find(hopper([1, 2, 3]).assign(freq_hz=np.nan))
