"""What a watch looks for. The names are those of `bandcast.recommend`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bandcast import channels, registry, units
from bandcast.advise.candidates import ignored_ranges
from bandcast.channels import parse_width_hz
from bandcast.detect.activity.busy import check_overrides
from bandcast.errors import BandcastError, check_count, check_pfa
from bandcast.forecast.horizon import in_slots
from bandcast.forecast.model import Model
from bandcast.io import plan_table

_MOST_CHANNELS = 32


@dataclass
class Options:
    """Checked at once, and not when the first model is fitted, minutes into a slow scan."""

    bandwidth_hz: str | float | None = None
    count: int = 4
    horizon: int | str = 12
    plan: Any = None
    guard_hz: str | float = 0
    band_hz: units.Range | None = None
    ignore_hz: Any = ()
    model: Any = "auto"
    pfa: float = 1e-3
    threshold_db: float | None = None
    floor_db: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("count", self.count)
        if self.count > _MOST_CHANNELS:
            raise BandcastError(f"A watch recommends at most {_MOST_CHANNELS} channels, not {self.count:,}.")
        check_count("seed", self.seed, least=0)
        check_pfa(self.pfa)
        check_overrides(self.threshold_db, self.floor_db)
        in_slots(self.horizon, step_s=86400)
        plan_table.check_alone(self.plan, self.bandwidth_hz)
        self.plan = None if self.plan is None else plan_table.plan(self.plan)
        self.bandwidth_hz = None if self.bandwidth_hz is None else parse_width_hz(self.bandwidth_hz)
        self.guard_hz = channels.parse_guard_hz(self.guard_hz)
        self.band_hz = None if self.band_hz is None else units.parse_range_hz(self.band_hz)
        self.ignore_hz = [tuple(part) for part in ignored_ranges(self.ignore_hz, np.zeros(1))]
        if isinstance(self.model, Model) or registry.is_saved(self.model):
            raise BandcastError(
                "A watch fits its own models; give the name of a forecaster, not a saved one."
            )
        self.model = registry.check(self.model)
