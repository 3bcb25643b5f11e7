"""Fit a forecaster to a spectrum, forecast with it, save it and load it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from bandcast import files, progress, registry, spectrum, units
from bandcast.detect.activity.fixed_threshold import fixed_db
from bandcast.detect.noise.floor import noise_floor
from bandcast.errors import BandcastError, check_count, check_pfa
from bandcast.forecast import horizon as horizons
from bandcast.forecast.horizon import TooShort as TooShort
from bandcast.forecast.interface import Forecast, Forecaster, Past, Training
from bandcast.forecast.joint import Joint
from bandcast.forecast.plan_view import NEEDS_PLAN, PlanView, check_bins
from bandcast.forecast.settings import shared_out
from bandcast.forecast.slots import CONTEXT, Slots, find_step_s, intervals_s
from bandcast.io.plan_table import PlanLike
from bandcast.learn import saving
from bandcast.learn.scores import DECILES
from bandcast.learn.threads import one_blas_thread

_MOST_PATH_CELLS = 250_000_000


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted forecaster, tied to the frequencies and the time step of the log that it learnt from."""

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
        """The slots after the end of `log`.

        Holds `power_db` (the mean), `quantiles_db`, `p_busy`, `threshold_db`, and `p_clear`: the chance
        that a bin is free in every slot up to and including each. `paths` adds so many joint samples,
        as `paths_db`. A bin that the model never saw is NaN. A model of a plan gives channels for bins.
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
            paths_db = self.joint.paths_db(forecast, self.threshold_db, paths, self.seed)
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
        """Each bin's chance of staying free for the whole horizon. It is computed, not sampled."""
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
        time = log["time"].to_numpy()[-CONTEXT:]
        steps = intervals_s(time) / self.step_s
        # Lost sweeps lengthen some intervals; another pace leaves hardly any of the right length.
        if len(steps) >= 8 and np.mean(np.abs(np.log(steps)) < 0.2) < 0.1:
            found_s = find_step_s(time)
            if abs(np.log(found_s / self.step_s)) > 0.2:
                raise BandcastError(
                    f"The model was fitted on a time step of {units.format_s(self.step_s)}, "
                    f"and the log has one of {units.format_s(found_s)}."
                )

    def save(self, path: files.PathLike) -> None:
        arrays = {"freq_hz": self.freq_hz, "threshold_db": self.threshold_db}
        for group, part in [("forecaster", self.forecaster), ("joint", self.joint), ("view", self.view)]:
            arrays |= {} if part is None else saving.arrays_of(self.name, group, part)
        saving.save(path, "forecast", {key: getattr(self, key) for key in _HEADER}, arrays)

    def _forecast(self, log: xr.DataArray) -> Forecast:
        self.check(log)
        slots = Slots.of(log, self.step_s, self.horizon)
        past = Past(
            slots, np.full(len(slots.bins), len(slots) - 1), slots.bins, self.threshold_db, self.horizon
        )
        with one_blas_thread():
            return self.joint.forecast(self.forecaster, past)


_HEADER = "name", "horizon", "step_s", "seed", "fitted_until_s"


def fit(
    log: xr.DataArray,
    model: str = "auto",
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
    """Fit the named model to forecast `horizon`: a number of slots, or a time such as "2h".

    Busy means above `threshold_db`, one level or one for each bin. Without it, the threshold is set from
    this log's noise for the false-alarm rate `pfa`, and stays fixed. `settings` are the model's own,
    such as `order=2`. `band_hz` keeps only the bins in a range; the noise is still judged from them all.
    With a `plan`, the model forecasts its channels, each with `guard_hz` on either side.
    """
    whole, model = spectrum.check(log), registry.check(model)
    if plan is not None:
        view = PlanView.of(
            whole, plan, guard_hz=guard_hz, band_hz=band_hz, pfa=pfa, threshold_db=threshold_db
        )
        return fit_view(whole, view, model, horizon, seed, **settings)
    if units.parse_hz(guard_hz):
        raise BandcastError(NEEDS_PLAN)
    log = spectrum.within(whole, band_hz)
    values = shared_out([model], settings)[model]
    step_s, n_slots = pace(log, horizon)
    horizons.require(log, horizons.sweeps_to_fit(n_slots), f"A forecast of {n_slots:,} slots")
    training = Training(
        Slots.of(log, step_s, n_slots),
        threshold_for(whole, threshold_db, pfa, band_hz),
        n_slots,
        checked(seed),
    )
    with progress.task(f"Fitting {model}"), one_blas_thread():
        name, forecaster = fit_family(model, training, **values)
        joint = joint_for(model, name, training)
    until_s, freq_hz = float(training.slots.time_s[-1]), log["freq"].to_numpy().astype(float)
    return Model(name, n_slots, step_s, int(seed), until_s, freq_hz, training.threshold_db, forecaster, joint)


def fit_view(
    log: xr.DataArray, view: PlanView, model: str, horizon: int | str, seed: int, **settings: Any
) -> Model:
    return replace(fit(view.levels(log), model, horizon, view.threshold_db, seed=seed, **settings), view=view)


def load(path: files.PathLike) -> Model:
    """A model that `Model.save` wrote."""
    header, arrays = saving.load(path, "forecast")

    try:
        return Model(
            **{key: header[key] for key in _HEADER},
            freq_hz=arrays["freq_hz"],
            threshold_db=arrays["threshold_db"],
            forecaster=registry.get(header["name"])(**saving.fields_of(arrays, "forecaster")),
            joint=Joint(**saving.fields_of(arrays, "joint")),
            view=saving.rebuilt(PlanView, arrays, "view") if "view.bin_hz" in arrays else None,
        )
    except BandcastError as error:
        raise BandcastError(f"{path}: its model '{header['name']}' is not registered here.") from error
    except (KeyError, TypeError) as error:
        raise BandcastError(f"{path}: this saved model is incomplete.") from error


def named_or_saved(model: str, *, of_plan: bool = False) -> str | Model:
    """What a user typed for a model: a registered name, or else the file of a saved one.

    Only a caller that says `of_plan` gets one that forecasts channels.
    """
    if not registry.is_saved(model):
        return registry.check(model)
    if (saved := load(model)).view and not of_plan:
        raise BandcastError(f"{model}: it forecasts the channels of a plan; fit one without a plan for this.")
    return saved


def fit_family(name: str, training: Training, recent: float = 1, **values: float) -> tuple[str, Forecaster]:
    family = registry.get(name)
    if recent < 1:
        n_sweeps = max(round(recent * len(training.slots)), horizons.sweeps_to_fit(training.horizon))
        training = replace(training, slots=training.slots.last(n_sweeps))
    if hasattr(family, "choose"):
        return fit_family(training.once(family.choose), training)
    return name, family.fit(training, **values) if values else training.once(family.fit)


def joint_for(name: str, chosen: str, training: Training) -> Joint:
    """For the model `name`, which came to the family `chosen`. One that knows only the record is watched."""
    watchful = chosen in ("markov", "seasonal") or chosen not in (name, "pretrained")
    return replace(training.once(Joint.fit), watchful=watchful)


def pace(log: xr.DataArray, horizon: int | str) -> tuple[float, int]:
    """The log's time step, and the horizon in such steps."""
    if log.sizes["time"] < 2:
        raise TooShort(f"{horizons.place(log)}One sweep is too few to forecast from.")
    step_s = find_step_s(log["time"].to_numpy())
    return step_s, horizons.in_slots(horizon, step_s, log.sizes["freq"])


def threshold_for(
    log: xr.DataArray, threshold_db: ArrayLike | None, pfa: float, band_hz: units.Range | None = None
) -> np.ndarray:
    """The threshold of each bin in the band: the one given, or else from the noise of the whole log."""
    check_pfa(pfa)
    bins = spectrum.bins_within(log, band_hz)
    if not np.isfinite(log.to_numpy()[:, bins]).any():
        raise BandcastError("The log holds no observed level to learn from.")
    if threshold_db is None:
        return noise_floor(log).threshold_db(pfa)[bins].astype(np.float32)
    return fixed_db(log.isel(freq=bins), threshold_db).astype(np.float32)


def checked(seed: int) -> int:
    check_count("seed", seed, least=0)
    return seed


def _latest(log: xr.DataArray) -> xr.DataArray:
    """The sweeps that a forecast can use, cut before the check so that no work grows with the history."""
    if isinstance(log, xr.DataArray | xr.Dataset) and "time" in log.dims:
        log = log.isel(time=slice(-CONTEXT, None))
    return spectrum.check(log)
