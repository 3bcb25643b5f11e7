"""Several transmitters heard by many sensors, with the truth behind it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bandcast import units
from bandcast.errors import BandcastError, check_count
from bandcast.simulate import propagation, receiver, traffic

MAX_READINGS = 30_000_000
_MAX_LINKS = 2_000_000  # transmitters times positions
_START = np.datetime64("2025-03-03T12:00", "ns")
_MAX_SPAN_S = 100 * 365 * traffic.DAY_S
_M_PER_DEGREE = 111_200.0
_WIDEST = 5  # channels of one transmitter
_HELD = 5  # sweeps between changes of power
_STRIDE = 0.02  # of the side, driven in one slot


class City(NamedTuple):
    observations: pd.DataFrame  # time, site, lat, lon, freq_hz, power_db: what the sensors logged
    truth: pd.DataFrame  # the same at places without a sensor, and mean_db and busy
    sensors: pd.DataFrame  # site, lat, lon, moving, offset_db
    transmitters: pd.DataFrame  # lat, lon, low_hz, high_hz, level_db, timetabled, duty


def city(
    seed: int = 0,
    *,
    sweeps: int = 720,
    revisit_s: str | float = 60.0,
    band_hz: str | tuple[float, float] = (863e6, 867e6),
    bins: int = 20,
    users: int = 8,
    timetabled: float = 0.4,
    carriers: int = 1,
    roaming: int = 0,
    swing_db: float = 0.0,
    snr_db: float | tuple[float, float] = (14.0, 24.0),
    floor_db: float = -100.0,
    side_m: float = 3000.0,
    centre: tuple[float, float] = (52.0, 5.0),
    exponent: float = 3.5,
    shadow_db: float = 6.0,
    shadow_m: float = 400.0,
    fading: float = 0.03,
    averages: float = 16,
    sensors: int = 25,
    drivers: int = 0,
    places: int = 10,
    offset_db: float = 2.0,
    gaps: int = 1,
    lost: float = 0.05,
) -> City:
    """Simulate transmitters and sensors in a square of `side_m` around `centre` (lat, lon).

    On/off `users` and steady `carriers` are `snr_db` over `floor_db` at 1 km. Their power falls with
    distance to the `exponent`, with `shadow_db` of shadowing over `shadow_m`, and `fading`. Fixed `sensors`
    and moving `drivers`, whose gains spread by `offset_db`, log `sweeps` sweeps of `bins` bins. More
    `sensors` add to the same ones, and hear the same city. docs/simulating.md has each law.

    Returns four tables: the `observations`, the `truth` at `places` without a sensor, the `sensors` and the
    `transmitters`.
    """
    counts = {"seed": seed, "users": users, "carriers": carriers, "sensors": sensors, "drivers": drivers}
    for name, count in {**counts, "places": places, "gaps": gaps, "roaming": roaming}.items():
        check_count(name, count, least=0)
    for name, count in {"sweeps": sweeps, "bins": bins}.items():
        check_count(name, count)
    step_s = units.parse_s(revisit_s) if isinstance(revisit_s, str) else revisit_s
    low_hz, high_hz = units.parse_range_hz(band_hz)
    weak_db, strong_db = np.broadcast_to(snr_db, 2)
    n_sites, n_senders = places + sensors + drivers, users + carriers
    for holds, rule in [
        (sensors + drivers > 0, "it needs a sensor or a driver"),
        (sweeps * bins * n_sites <= MAX_READINGS, f"sweeps × bins × sites must be at most {MAX_READINGS:,}"),
        (n_senders <= 1000, "there may be at most 1,000 transmitters"),
        (roaming <= users and 0 <= swing_db <= 30, "only users roam, and the swing must be 0 to 30 dB"),
        (n_senders * (n_sites + drivers * sweeps) <= _MAX_LINKS, "it has too many positions; ask for fewer"),
        (1e-3 <= step_s < _MAX_SPAN_S / sweeps, "sweeps must be 1 ms apart or more, and end in 100 years"),
        (0 <= timetabled <= 1 and 0 <= fading <= 1, "timetabled and fading must lie from 0 to 1"),
        (0 <= lost < 1, "lost must lie from 0 to under 1"),
        (1 <= averages < np.inf, "averages must be finite and at least 1"),
        (-100 <= weak_db <= strong_db <= 100, "snr_db must be a level or a rising pair within ±100 dB"),
        (1 <= side_m <= 1e5 and 0 < shadow_m < np.inf, "the side must be 1 m to 100 km, and shadow_m over 0"),
        (0 <= exponent <= 8 and abs(floor_db) < 300, "exponent must lie from 0 to 8, and floor_db in ±300"),
        (0 <= shadow_db <= 30 and 0 <= offset_db <= 100, "shadows must be 0 to 30 dB, and offsets 0 to 100"),
        (abs(centre[0]) <= 85 and abs(centre[1]) <= 180, "the centre must lie within ±85° and ±180°"),
    ]:
        if not holds:
            raise BandcastError(f"Cannot simulate this city: {rule}.")

    layout, air, ground, *crowds, unrest = np.random.default_rng(seed).spawn(7)
    sender_m = layout.uniform(-side_m / 2, side_m / 2, (n_senders, 2))
    strength_db = layout.uniform(weak_db, strong_db, n_senders)
    width = layout.integers(1, min(_WIDEST, bins) + 1, n_senders)
    above_first = np.arange(bins) - layout.integers(bins - width + 1)[:, None]
    uses = ((above_first >= 0) & (above_first < width[:, None])).astype(np.float32)
    regular = np.arange(n_senders) < round(timetabled * users)
    on = _schedules(air, sweeps, step_s, regular, users)
    sent_db = unrest.normal(strength_db, swing_db, (-(-sweeps // _HELD), n_senders))[
        np.arange(sweeps) // _HELD
    ]
    sent_m = np.tile(sender_m, (sweeps if roaming else 1, 1, 1))
    for user in range(roaming):
        sent_m[:, user] = _route(unrest, sweeps) * side_m
    shadows = propagation.Shadows.draw(ground, n_senders, shadow_m)
    bin_hz = (high_hz - low_hz) / bins
    freq_hz = low_hz + bin_hz * (np.arange(bins) + 0.5)
    time = _START + np.arange(sweeps) * np.timedelta64(round(step_s * 1e9), "ns")

    def listen(rng: np.random.Generator, name: str, moving: bool) -> pd.DataFrame:
        """All that a calibrated receiver hears, from a position or a route of its own."""
        xy_m = _route(rng, sweeps if moving else 1) * side_m
        loss_db = propagation.path_loss_db(np.linalg.norm(xy_m[:, None] - sent_m, axis=-1), exponent)
        heard = on * 10 ** ((sent_db - loss_db + shadow_db * shadows.at(xy_m)) / 10)
        signal, faded = heard @ uses, (heard * propagation.fading(rng, heard.shape, fading)) @ uses
        power_db = floor_db + 10 * np.log10(1 + faded) + receiver.scatter_db(rng, (sweeps, bins), averages)
        where = _degrees(np.broadcast_to(xy_m, (sweeps, 2)).repeat(bins, 0), centre)
        return pd.DataFrame(
            {"time": time.repeat(bins), "site": name, **where, "freq_hz": np.tile(freq_hz, sweeps)}
            | {"power_db": power_db.ravel(), "mean_db": floor_db + 10 * np.log10(1 + signal.ravel())}
            | {"busy": signal.ravel() > 1}
        )

    logs, sites = [], []
    for crowd, kind, count in [(crowds[0], "sensor", sensors), (crowds[1], "driver", drivers)]:
        for number, rng in enumerate(crowd.spawn(count), 1):
            log = listen(rng, f"{kind}-{number:02}", kind == "driver").drop(columns=["mean_db", "busy"])
            gain_db = offset_db * rng.normal()
            sites.append((*log.loc[0, ["site", "lat", "lon"]], kind == "driver", gain_db))
            running = np.isin(np.arange(sweeps), receiver.slots(rng, sweeps, gaps)).repeat(bins)
            logs.append(
                log.assign(power_db=log["power_db"] + gain_db)[running & (rng.random(len(log)) >= lost)]
            )
    truths = [listen(rng, f"place-{n:02}", False) for n, rng in enumerate(crowds[2].spawn(places), 1)]
    lowest_hz = low_hz + bin_hz * uses.argmax(1)
    return City(
        _by_time(logs),
        _by_time(truths or [listen(air, "", False)[:0]]),
        pd.DataFrame(sites, columns=["site", "lat", "lon", "moving", "offset_db"]),
        pd.DataFrame(
            _degrees(sent_m[0], centre)
            | {"low_hz": lowest_hz, "high_hz": lowest_hz + bin_hz * width, "level_db": floor_db + strength_db}
            | {"timetabled": regular, "duty": on.mean(0)}
        ),
    )


def _schedules(
    rng: np.random.Generator, sweeps: int, step_s: float, regular: np.ndarray, users: int
) -> np.ndarray:
    """(sweep, transmitter): whether it is on. Those after the users never stop."""
    on, time_s = np.ones((sweeps, len(regular)), bool), np.arange(sweeps) * step_s
    for user, own in enumerate(rng.spawn(users)):
        on_s, duty = step_s * np.exp(own.uniform(np.log(4), np.log(30))), own.uniform(0.25, 0.75)
        if regular[user]:
            on[:, user] = traffic.cycle(own, time_s, on_s=on_s, duty=duty, jitter=own.uniform(0, 0.15))
        else:
            on[:, user] = traffic.on_off(own, time_s, on_s=on_s, duty=duty) > 0
    return on


def _route(rng: np.random.Generator, steps: int) -> np.ndarray:
    """(step, 2), within ±0.5: a drive at a steady speed that turns at random, and back at the edges."""
    start = rng.uniform(0, 1, 2)
    heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.3, steps))
    free = start + _STRIDE * np.cumsum(np.c_[np.cos(heading), np.sin(heading)], 0)
    return np.abs((free + 1) % 2 - 1) - 0.5


def _degrees(xy_m: np.ndarray, centre: tuple[float, float]) -> dict[str, np.ndarray]:
    lon = centre[1] + xy_m[:, 0] / (_M_PER_DEGREE * np.cos(np.radians(centre[0])))
    lat = centre[0] + xy_m[:, 1] / _M_PER_DEGREE
    return {"lat": lat.round(7), "lon": ((lon + 180) % 360 - 180).round(7)}


def _by_time(tables: list[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(tables).sort_values("time", kind="stable", ignore_index=True)
    return table.astype({name: np.float32 for name in table if name.endswith("_db")})
