"""Fit a forecaster to a spectrum, forecast with it, save it and load it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import files, progress, registry, spectrum, units
from bandcast.errors import BandcastError, check_count
from bandcast.forecast import fitting
from bandcast.forecast import horizon as horizons
from bandcast.forecast.interface import Forecast, Forecaster, Past, Training
from bandcast.forecast.joint import Joint
from bandcast.forecast.own import Own
from bandcast.forecast.paths import sampled_db
from bandcast.forecast.plan_view import NEEDS_PLAN, PlanView, check_bins
from bandcast.forecast.settings import shared_out
from bandcast.forecast.slots import CONTEXT, Slots, check_step
from bandcast.io.plan_table import PlanLike
from bandcast.learn import saving
from bandcast.learn.family import Family
from bandcast.learn.scores import DECILES
from bandcast.learn.threads import one_blas_thread

_HEADER = "name", "horizon", "step_s", "seed", "fitted_until_s"
_MOST_PATH_CELLS = 250_000_000


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted forecaster, tied to the frequencies and the time step of the log that it learnt from.

    `bandcast.fit` and `bandcast.load` make one. It has a `name`, a `horizon` in slots of `step_s` seconds,
    and a `threshold_db` for each of its `freq_hz`.
    """

    name: str  # the family; for `auto`, the one that it chose
    horizon: int  # in slots
    step_s: float
    seed: int
    fitted_until_s: float  # seconds since 1970
    freq_hz: np.ndarray = field(repr=False)
    threshold_db: np.ndarray = field(repr=False)
    forecaster: Forecaster = field(repr=False)
    joint: Joint = field(repr=False)
    view: PlanView | None = field(default=None, repr=False)  # if it forecasts channels, and not bins

    def predict(self, log: xr.DataArray, paths: int | None = None) -> xr.Dataset:
        """Forecast the slots after the end of `log`, a spectrum of the bins and time step that were fitted.

        Returns a Dataset over (time, freq) with `power_db` (the mean), `quantiles_db` (the nine deciles),
        `p_busy`, `threshold_db`, and `p_clear`: the chance that a bin is free in every slot up to and
        including each. `paths` adds so many joint samples, as `paths_db`. A bin that the model never saw
        is NaN. A model of a plan gives channels for bins.
        """
        if paths is not None:
            check_count("paths", paths)
            if paths > (most := _MOST_PATH_CELLS // (self.horizon * len(self.freq_hz))):
                raise BandcastError(f"{paths:,} paths are too many to hold; this model can give {most:,}.")
        log = self.view.levels(_latest(log)) if self.view else _latest(log)
        forecast = self._forecast(log)
        assert forecast.p_clear is not None
        cells = ("time", "freq")
        variables = {
            "power_db": (cells, forecast.mean_db.T),
            "p_busy": (cells, forecast.p_busy.T),
            "p_clear": (cells, forecast.p_clear.T.astype(np.float32)),
            "quantiles_db": ((*cells, "quantile"), forecast.deciles_db.transpose(1, 0, 2)),
            "threshold_db": (("freq",), self.threshold_db.copy()),
        }
        if paths is not None:
            paths_db = sampled_db(self.joint, forecast, self.threshold_db, paths, self.seed)
            variables["paths_db"] = (("path", *cells), paths_db)
        ahead = (np.arange(1, self.horizon + 1) * self.step_s * 1e9).round().astype("timedelta64[ns]")
        coords = {
            "time": log["time"].to_numpy()[-1] + ahead,
            "freq": log["freq"].to_numpy(),
            "quantile": DECILES,
        }
        kept = {key: log.attrs[key] for key in ("timezone", "nominal_time") if key in log.attrs}
        attrs = {"model": self.name, "step_s": self.step_s, "unit": spectrum.unit(log), **kept}
        result = xr.Dataset(variables, coords, attrs)
        return self.view.named(result) if self.view else result

    def p_clear(self, log: xr.DataArray) -> xr.DataArray:
        """Each bin's chance of staying free for the whole horizon after `log`. It is not sampled."""
        return self.predict(log)["p_clear"].isel(time=-1, drop=True)

    def steps_in(self, horizon: int | str) -> int:
        """`horizon` in this model's slots, or an error if the model does not reach that far."""
        steps = horizons.in_slots(horizon, self.step_s)
        if steps > self.horizon:
            raise BandcastError(f"The model forecasts {self.horizon:,} slots, and {steps:,} are needed.")
        return steps

    def check(self, log: xr.DataArray) -> None:
        """Refuse a log of other frequencies or another time step."""
        check_bins(self.freq_hz, log)
        check_step(self.step_s, log)

    def save(self, path: files.PathLike) -> None:
        """Write the model to the file `path`, for `bandcast.load` or `--model`.

        The file holds no code. That of your own model holds its training sweeps if it keeps more than arrays.
        """
        arrays = {"freq_hz": self.freq_hz, "threshold_db": self.threshold_db}
        if isinstance(self.forecaster, Own):
            arrays |= self.forecaster.arrays()
        else:
            arrays |= saving.arrays_of(self.name, "forecaster", self.forecaster)
        arrays |= saving.arrays_of(self.name, "joint", self.joint)
        arrays |= saving.arrays_of(self.name, "view", self.view) if self.view else {}
        saving.save(path, "forecast", {key: getattr(self, key) for key in _HEADER}, arrays)

    def _forecast(self, log: xr.DataArray) -> Forecast:
        self.check(log)
        slots = Slots.of(log, self.step_s, self.horizon)
        past = Past(
            slots, np.full(len(slots.bins), len(slots) - 1), slots.bins, self.threshold_db, self.horizon
        )
        with one_blas_thread():
            return self.joint.forecast(self.forecaster, past)


def fit(
    log: xr.DataArray,
    model: Any = "auto",
    horizon: int | str = 12,
    threshold_db: ArrayLike | None = None,
    *,
    plan: "PlanLike | None" = None,
    guard_hz: str | float = 0,
    band_hz: units.Range | None = None,
    pfa: float = 1e-3,
    seed: int = 0,
    **settings: float | str,
) -> Model:
    """Fit a forecaster to the spectrum `log`, and return it as a `Model`.

    `model` is a name, or one of your own: a class, an instance or "mine.py". `settings` are the model's own,
    such as `order=2`. `horizon` is a number of slots, or a time such as "2h". Busy means above
    `threshold_db`, one level or one for each bin. Without it, the threshold is set from this log's noise for
    the false-alarm rate `pfa`, and stays fixed. `band_hz` keeps only the bins in a range; the noise is still
    judged from them all. With a `plan`, the model forecasts its channels, each with `guard_hz` on either
    side. The same `seed` gives the same model.
    """
    whole, family = spectrum.check(log), Family.of(model)
    check_count("seed", seed, least=0)
    if plan is not None:
        view = PlanView.of(
            whole, plan, guard_hz=guard_hz, band_hz=band_hz, pfa=pfa, threshold_db=threshold_db
        )
        return fit_view(whole, view, family, horizon, seed, **settings)
    if units.parse_hz(guard_hz):
        raise BandcastError(NEEDS_PLAN)
    log = spectrum.within(whole, band_hz)
    values = shared_out({family.name: family}, settings)[family.name]
    step_s, n_slots = horizons.pace(log, horizon)
    horizons.require(log, horizons.sweeps_to_fit(n_slots), f"A forecast of {n_slots:,} slots")
    threshold_db = fitting.threshold_for(whole, threshold_db, pfa, band_hz)
    training = Training(Slots.of(log, step_s, n_slots), threshold_db, n_slots, seed)
    with progress.task(f"Fitting {family.name}"), one_blas_thread():
        name, forecaster, joint = fitting.fitted(family, training, **values)
    until_s, freq_hz = float(training.slots.time_s[-1]), log["freq"].to_numpy().astype(float)
    return Model(name, n_slots, step_s, int(seed), until_s, freq_hz, threshold_db, forecaster, joint)


def fit_view(
    log: xr.DataArray, view: PlanView, model: Any, horizon: int | str, seed: int, **settings: Any
) -> Model:
    return replace(fit(view.levels(log), model, horizon, view.threshold_db, seed=seed, **settings), view=view)


def load(path: files.PathLike) -> Model:
    """A model that `Model.save` wrote."""
    with saving.opened(path, "forecast") as saved:
        family = Family.of(saved.header["name"])
        return Model(
            **{key: saved.header[key] for key in _HEADER},
            freq_hz=saved.arrays["freq_hz"],
            threshold_db=saved.arrays["threshold_db"],
            forecaster=Own.restored(family, saved) if family.is_own else saved.model("forecaster"),
            joint=saving.rebuilt(Joint, saved.arrays, "joint"),
            view=saving.rebuilt(PlanView, saved.arrays, "view") if "view.bin_hz" in saved.arrays else None,
        )


def named_or_saved(model: Any, *, of_plan: bool = False) -> str | Model:
    """Whatever a user gave for a model, as a name for `fit` or as a fitted model.

    Only a caller that says `of_plan` gets one from a file that forecasts channels.
    """
    if isinstance(model, Model):
        return model
    if not registry.is_saved(model):
        return registry.check(model)
    if (saved := load(model)).view and not of_plan:
        raise BandcastError(f"{model}: it forecasts the channels of a plan; fit one without a plan for this.")
    return saved


def _latest(log: xr.DataArray) -> xr.DataArray:
    """The sweeps that a forecast can use, cut before the check so that no work grows with the history."""
    if isinstance(log, xr.DataArray | xr.Dataset) and "time" in log.dims:
        log = log.isel(time=slice(-CONTEXT, None))
    return spectrum.check(log)
