"""The networks over space, on simulated cities: python benchmarks/map_axes.py [axes|parts|sensors|genetic]

`axes` shows what time, frequency and space each add. `parts` shows what each part of `lstm-3d` adds.
`sensors` gives the error against their number. `genetic` gives the validation loss of `lstm-3d`
against wall time, with and without the genetic algorithm.
Models are fitted on the first 70% of the sweeps, and asked about 10 places that never had a sensor.
"""

import sys
import warnings

import numpy as np
import pandas as pd
import training

import bandcast
from bandcast import spectrum
from bandcast.learn import compiled
from bandcast.learn.threads import one_blas_thread
from bandcast.maps.interface import Training
from bandcast.maps.networks import family, layers, lessons
from bandcast.maps.observations import Rows

HORIZON, THRESHOLD_DB, SEEDS = 12, -95.0, (11, 12, 13)


class City:
    """The receivers are calibrated, so that a forecast of the nearest one is not held to its offset."""

    def __init__(self, seed: int, shuffled: bool = False, **options) -> None:
        scene = bandcast.simulate.city(seed, offset_db=0, **options)
        self.heard, self.truth, self.sensors = scene.observations, scene.truth, scene.sensors
        if shuffled:  # a channel's neighbours then tell nothing about it
            freq_hz = np.unique(self.truth["freq_hz"])
            moved = dict(zip(freq_hz, np.random.default_rng(0).permutation(freq_hz), strict=True))
            for table in (self.heard, self.truth):
                table["freq_hz"] = table["freq_hz"].map(moved)
        self.times = np.unique(self.truth["time"])
        self.origins = range(int(0.7 * len(self.times)), len(self.times) - HORIZON + 1, HORIZON)

    def before(self, origin: int) -> pd.DataFrame:
        return self.heard[self.heard["time"] < self.times[origin]]

    def after(self, origin: int, slots: int = HORIZON) -> pd.DataFrame:
        return self.truth[self.truth["time"].isin(self.times[origin : origin + slots])]

    def fit(self, name: str, **settings):
        return bandcast.maps.fit(self.before(self.origins[0]), name, HORIZON, THRESHOLD_DB, **settings)

    def scores(self, model, ahead: bool = True) -> dict[str, float]:
        """1 to 12 slots ahead, or else in slots that the sensors have heard."""
        asked = [(self.before(origin), self.after(origin)) for origin in self.origins]
        asked = asked if ahead else [(self.heard, self.after(self.origins[0], len(self.times)))]
        truth_db = np.concatenate([at["power_db"] for _, at in asked])
        found = pd.concat(
            model.predict(known, at=at[["time", "lat", "lon", "freq_hz"]]) for known, at in asked
        )
        return scored(truth_db, found["power_db"], found["p_busy"]) | {
            "cover80": np.mean(abs(found["power_db"] - truth_db) <= 1.2816 * found["sd_db"])
        }

    def nearest(self, name: str) -> dict[str, float]:
        """Without space: each place takes the forecast of its nearest sensor."""
        places = self.truth.groupby("site")[["lat", "lon"]].first()
        north, east = (np.subtract.outer(places[x].to_numpy(), self.sensors[x].to_numpy()) for x in places)
        sites = self.sensors["site"][
            np.hypot(north, east * np.cos(np.radians(places["lat"].mean()))).argmin(1)
        ]
        wide = self.heard.pivot(index="time", columns=["site", "freq_hz"], values="power_db").sort_index(
            axis=1
        )
        level_db = np.hstack([wide.reindex(self.times)[site] for site in sites])  # their bands side by side
        log = spectrum.build(level_db, time=self.times, freq_hz=1e6 + np.arange(level_db.shape[1]))
        model = bandcast.fit(log[: self.origins[0]], name, horizon=HORIZON, threshold_db=THRESHOLD_DB)
        found = [model.predict(log[:origin]) for origin in self.origins]
        truth_db = np.concatenate([self.after(origin)["power_db"] for origin in self.origins])
        return scored(truth_db, *(np.ravel([part[x] for part in found]) for x in ("power_db", "p_busy")))


def scored(truth_db, found_db, p_busy) -> dict[str, float]:
    return {
        "rmse_db": np.sqrt(np.mean((found_db - truth_db) ** 2)),
        "brier": np.mean((p_busy - (truth_db > THRESHOLD_DB)) ** 2),
    }


def axes() -> None:
    def of(city: City, name: str, **settings) -> dict[str, float]:
        model = city.fit(name, **settings)
        return city.scores(model) | {"now_db": city.scores(model, ahead=False)["rmse_db"]}

    def of_seed(seed: int) -> pd.DataFrame:
        city = City(seed)
        rows = {
            "1-D time: mlp at the nearest sensor": city.nearest("mlp"),
            "1-D space: mlp": of(city, "mlp"),
            "2-D time, frequency: lstm-2d at the nearest sensor": city.nearest("lstm-2d"),
            "2-D time, space: lstm-3d on shuffled channels": of(City(seed, shuffled=True), "lstm-3d"),
            "3-D: lstm-3d": of(city, "lstm-3d"),
            "3-D: lstm-3d-cnn": of(city, "lstm-3d-cnn"),
            "lstm-3d, untrained": of(city, "lstm-3d", steps=0),
            "lstm-3d without sources": of(city, "lstm-3d", sources=0),
            "lstm-3d without sources, untrained": of(city, "lstm-3d", sources=0, steps=0),
        }
        return pd.DataFrame(rows).T

    print("1 to 12 slots ahead, and the RMSE in a slot that was heard; means of three cities")
    print((sum(map(of_seed, SEEDS)) / len(SEEDS)).round(3).to_string())


def parts() -> None:
    scenes = {
        "still": {},
        "fading": {"fading": 1},
        "power control": {"swing_db": 6},
        "roaming": {"roaming": 4},
    }
    ways = {
        "kriging": ("kriging", {}),
        "sources": ("sources", {}),
        "lstm-3d, untrained": ("lstm-3d", {"steps": 0}),
        "lstm-3d": ("lstm-3d", {}),
        "auto": ("auto", {}),
    }
    rows = {}
    for scene, options in scenes.items():
        cities = [City(seed, bins=10, users=5, sweeps=480, **options) for seed in (20, 21, 22)]
        for way, (name, settings) in ways.items():
            models = [city.fit(name, **settings) for city in cities]
            for when in ("now", "ahead"):
                found = [city.scores(m, when == "ahead") for city, m in zip(cities, models, strict=True)]
                rows[scene, when, way] = pd.DataFrame(found).mean()
    print("Where transmitters fade, change their power or move; means of three cities")
    print(pd.DataFrame(rows).T.unstack(sort=False).round(3).T.to_string())


def sensors() -> None:
    rows = {}
    for count in (4, 8, 16, 32, 64):
        cities = [City(seed, sensors=count) for seed in SEEDS]
        for name in ("kriging", "lstm-3d"):
            models = [city.fit(name) for city in cities]
            for when in ("now", "ahead"):
                found = [city.scores(m, when == "ahead") for city, m in zip(cities, models, strict=True)]
                for score, value in pd.DataFrame(found)[["rmse_db", "cover80"]].mean().items():
                    rows.setdefault((score, name, when), {})[count] = value
    print("By the number of sensors; means of three cities")
    print(pd.DataFrame(rows).T.sort_index().round(2).to_string())


def lstm_3d_study(seed: int):
    """Without sources, which leaves the network the most to learn."""
    city = City(SEEDS[seed])
    plain = city.fit("idw")
    readings = plain.fusion.readings(Rows.observed(city.heard))
    given = Training(readings, plain.freq_hz, plain.threshold_db, plain.step_s, HORIZON, seed)
    settings = {name: setting.default for name, setting in family.Lstm3d.SETTINGS.items()} | {"sources": 0}
    model, taught, held_out = family.Lstm3d.prepared(given, settings)
    options = {"batch_size": family.BATCH, "rate": settings["rate"], "prepare": lessons.turned}
    return (
        model.net(seed),
        layers.loss,
        taught,
        compiled.rows(taught, np.arange(2 * family.BATCH)),
        held_out,
        options,
    )


def genetic() -> None:
    with one_blas_thread():
        training.genetic("lstm-3d", lstm_3d_study)


if __name__ == "__main__":
    warnings.simplefilter("ignore", bandcast.BandcastWarning)
    for part in sys.argv[1:] or ["axes", "parts", "sensors", "genetic"]:
        {"axes": axes, "parts": parts, "sensors": sensors, "genetic": genetic}[part]()
