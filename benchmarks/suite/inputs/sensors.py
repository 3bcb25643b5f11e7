"""Readings over 3 km by 3 km: 16 sensors on 10 channels, usually for 400 minutes, and a drive test."""

import numpy as np

from suite.inputs import file
from suite.inputs.sweeps import START, spells

SWEEPS, SENSORS, USERS, READINGS = 40, 16, 6, 200
FREQ_HZ = 863.1e6 + 200e3 * np.arange(10)
CENTRE, DEGREES_PER_M = np.array([52.0, 5.0]), 1 / np.array([111_200, 68_500])


def _heard(rng, places_m):
    """The power of one transmitter at these places, over the noise: path loss and smooth shadowing."""
    distance_m = np.hypot(*(places_m - rng.uniform(-1200, 1200, 2)).T) + 30
    waves = np.cos(places_m @ rng.normal(0, 1 / 300, (2, 50)) + rng.uniform(0, 2 * np.pi, 50))
    return 10 ** ((20 - 35 * np.log10(distance_m / 1000) + waves.sum(1)) / 10)


def n_slots(scale):
    return SWEEPS * scale


@file("city.npz")
def city_npz(path, scale, rng):
    places_m, count = rng.uniform(-1500, 1500, (SENSORS, 2)), SWEEPS * scale
    power = np.ones((count, SENSORS, len(FREQ_HZ)))
    for channel in rng.permutation(len(FREQ_HZ))[:USERS]:
        power[spells(rng, count, 10, 15), :, channel] += _heard(rng, places_m)
    level_db = 10 * np.log10(power * rng.gamma(16, 1 / 16, power.shape)) + rng.normal(-100, 2, (SENSORS, 1))
    sweep, site, channel = np.indices(power.shape).reshape(3, -1)
    lat, lon = (CENTRE + places_m * DEGREES_PER_M)[site].round(6).T
    columns = {"time": START + 60 * sweep, "site": np.array([f"s{n}" for n in range(SENSORS)])[site]}
    np.savez(path, **columns, lat=lat, lon=lon, freq_hz=FREQ_HZ[channel], power_db=level_db.ravel().round(2))


def city(city_npz):
    import pandas as pd

    return pd.DataFrame(dict(np.load(city_npz)))


@file("city.csv")
def city_csv(path, city):
    city.to_csv(path, index=False)


def drive(scale, rng):
    """One receiver that reads one channel every second, at 10 m/s: usually 2,000 times."""
    import pandas as pd

    heading = np.cumsum(rng.normal(0, 0.15, READINGS * scale))
    travelled_m = np.cumsum(10 * np.c_[np.cos(heading), np.sin(heading)], axis=0)
    places_m = abs(travelled_m % 6000 - 3000) - 1500  # it turns back at the edges
    level_db = 10 * np.log10(1 + _heard(rng, places_m)) + rng.normal(-100, 3, len(heading))
    lat, lon = (CENTRE + places_m * DEGREES_PER_M).T
    time = START + np.arange(len(heading))
    return pd.DataFrame({"time": time, "lat": lat, "lon": lon, "freq_hz": FREQ_HZ[0], "power_db": level_db})


def queries(city, scale, rng):
    """Places without a sensor, on every channel at the last reading: usually 2,000 rows."""
    import pandas as pd

    places = CENTRE + rng.uniform(-1500, 1500, (20 * scale, 2)) * DEGREES_PER_M
    table = pd.DataFrame(places, columns=["lat", "lon"]).assign(time=city["time"].max())
    return table.merge(pd.Series(FREQ_HZ, name="freq_hz"), "cross")


def answers(queries, rng):
    level_db = rng.normal(-90, 8, len(queries))
    return queries.assign(power_db=level_db, sd_db=rng.uniform(2, 6, len(queries)), p_busy=level_db / -200)


@file("city.model")
def mapper_file(path, city):
    import bandcast

    bandcast.maps.fit(city).save(path)


def mapper(mapper_file):
    import bandcast

    return bandcast.load(mapper_file)
