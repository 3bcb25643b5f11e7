from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import bandcast
from bandcast import BandcastError, spectrum
from bandcast.io.parsing import stamps


def table(times):
    return ["time,100000000", *(f"{time},{index}" for index, time in enumerate(times))]


def at(*seconds):
    return np.datetime64("2025-01-01T00:00:00") + np.array(seconds, "m8[s]")


def test_shared_stamps_spread_to_the_next_but_not_across_a_pause(read):
    log = read(table(at(0, 0, 1, 1, 1, 1, 2, 2, 1000, 1000)))
    assert_array_equal(spectrum.elapsed_s(log), [0, 0.5, 1, 1.25, 1.5, 1.75, 2, 2.5, 1000, 1000.5])


def test_a_clock_that_steps_back_is_unwrapped(read):
    log = read(table(at(500, 510, 520, 0, 10)), warns="steps back .* line 5")
    assert_array_equal(log["time"], at(500, 510, 520, 530, 540))
    assert_array_equal(log[:, 0], range(5))


@pytest.mark.parametrize(
    ("index", "year"),
    [(2, "1970"), (2, "2085"), (0, "2085"), (1, "1970"), (4, "2085"), (0, "1970"), (5, "2085")],
)
def test_one_wild_stamp_moves_no_other(read, index, year):
    times = at(0, 10, 20, 30, 40, 50).astype(str)
    times[index] = times[index].replace("2025", year)
    assert_array_equal(read(table(times), warns=f"line {index + 2}")["time"], at(0, 10, 20, 30, 40, 50))


def test_shuffled_rows_are_sorted(read):
    assert_array_equal(read(table(at(3, 0, 4, 1, 2)), warns="sorted")[:, 0], [1, 3, 4, 0, 2])


@pytest.mark.parametrize("every_min", [1, 10, 60])
@pytest.mark.parametrize("start", [(10, 25, 23), (10, 26, 0), (10, 26, 1), (3, 29, 23)])
def test_daylight_saving_with_a_zone_gives_true_utc(read, start, every_min):
    true = [datetime(2025, *start) + timedelta(minutes=minutes) for minutes in range(0, 240, every_min)]
    local = [time.replace(tzinfo=UTC).astimezone(ZoneInfo("Europe/Berlin")) for time in true]
    lines = [f"{time:%Y-%m-%d, %H:%M:%S}, 1000000, 2000000, 1000000.00, 1, -1.00, -1.00" for time in local]
    log = read(lines, timezone="Europe/Berlin")
    assert_array_equal(log["time"], np.array(true, "M8[ns]"))
    assert log.timezone == "UTC"


def test_daylight_saving_without_a_zone_keeps_the_order(read):
    log = read(table(at(*range(0, 7200, 600), *range(3601, 7200, 600))), warns="60 min .*--timezone")
    assert_array_equal(log["time"], at(*range(0, 7200, 600), *range(7201, 10800, 600)))


def test_offsets_become_utc_and_a_mixture_needs_a_zone(read):
    times = [
        "2025-01-01T05:30:00+05:30",
        "2024-12-31 19:00:01 -0500",
        "2025-01-01T00:00:02Z",
        "1735689603000",
    ]
    assert_array_equal(read(table(times))["time"], at(0, 1, 2, 3))
    with pytest.raises(BandcastError, match=r"line 6 .* --timezone"):
        read(table([*times, "2025-01-01T09:00:04"]))
    assert read(table([*times, "2025-01-01T09:00:04"]), timezone="Asia/Tokyo")["time"][-1] == at(4)[0]


@pytest.mark.parametrize("zone", ["Mars/Olympus", "", "Europe", "../x"])
def test_an_unknown_zone_is_refused(read, zone):
    with pytest.raises(BandcastError, match="not a time zone"):
        read(table(at(0)), timezone=zone)


@given(
    st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2149, 11, 30)), min_size=1),
    st.sampled_from(
        ["%Y-%m-%dT%H:%M:%S.%f", "%d.%m.%Y; %H:%M:%S,%f", "%B %d, %Y %I:%M:%S.%f %p", "%Y%m%d_%H%M%S.%f"]
    ),
)
def test_stamps_invert_strftime(times, spelling):
    parsed = stamps.parse("", np.array([time.strftime(spelling) for time in times], bytes))
    assert_array_equal(parsed.ns.view("M8[ns]"), np.array(times, "M8[ns]"))


def test_impossible_stamps_are_invalid():
    texts = [
        "2025-02-29",
        "2025-13-01",
        "2025-01-00",
        "2025-01-01 24:00",
        "0025-01-01",
        "9999-01-01",
        "12",
        "",
    ]
    assert (stamps.parse("", np.array(texts, bytes)).ns == stamps.INVALID).all()


@pytest.mark.filterwarnings("ignore::bandcast.BandcastWarning")
@given(st.lists(st.integers(0, 5) | st.integers(-(10**8), 10**8), min_size=1, max_size=12))
def test_no_sweep_is_ever_dropped(saved, seconds):
    assert sorted(bandcast.read(saved(table(at(*seconds)))).values[:, 0]) == list(range(len(seconds)))
