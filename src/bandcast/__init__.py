"""Turn what a radio receiver heard into what will be clear next.

Names load on first use, so importing the package costs nothing.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from bandcast.errors import BandcastError as BandcastError
from bandcast.errors import BandcastWarning as BandcastWarning

if TYPE_CHECKING:
    from bandcast.advise.access.replay import replay as replay
    from bandcast.advise.access.sensing import sense as sense
    from bandcast.advise.by_channel import blocklist as blocklist
    from bandcast.advise.by_channel import outlook as outlook
    from bandcast.advise.mics.coordination import microphones as microphones
    from bandcast.advise.picks.from_map import recommend_at as recommend_at
    from bandcast.advise.picks.recommend import recommend as recommend
    from bandcast.advise.scan_command import recording_command as recording_command
    from bandcast.detect.activity.busy import busy as busy
    from bandcast.detect.activity.occupancy import occupancy as occupancy
    from bandcast.detect.bursts.pipeline import bursts as bursts
    from bandcast.detect.cfar.window import cfar as cfar
    from bandcast.detect.noise.floor import noise_floor as noise_floor
    from bandcast.detect.receiver.correction import correct as correct
    from bandcast.detect.receiver.flags import flags as flags
    from bandcast.detect.signals.compare import compare as compare
    from bandcast.detect.signals.listing import signals as signals
    from bandcast.forecast.backtest import backtest as backtest
    from bandcast.forecast.model import fit as fit
    from bandcast.forecast.tuning import tune as tune
    from bandcast.forecast.unmeasured.inference import infer as infer
    from bandcast.io.describe import info as info
    from bandcast.io.iq.sigmf_writer import annotate as annotate
    from bandcast.io.plan_table import plan as plan
    from bandcast.io.reader import read as read
    from bandcast.io.recordings import open_recording as open_recording
    from bandcast.io.writer import convert as convert
    from bandcast.io.writer import write as write
    from bandcast.learn.opening import load as load
    from bandcast.live.watcher import watch as watch

_HOMES = {
    "annotate": "io.iq.sigmf_writer",
    "backtest": "forecast.backtest",
    "blocklist": "advise.by_channel",
    "bursts": "detect.bursts.pipeline",
    "busy": "detect.activity.busy",
    "cfar": "detect.cfar.window",
    "compare": "detect.signals.compare",
    "convert": "io.writer",
    "correct": "detect.receiver.correction",
    "fit": "forecast.model",
    "flags": "detect.receiver.flags",
    "infer": "forecast.unmeasured.inference",
    "info": "io.describe",
    "load": "learn.opening",
    "microphones": "advise.mics.coordination",
    "noise_floor": "detect.noise.floor",
    "occupancy": "detect.activity.occupancy",
    "open_recording": "io.recordings",
    "outlook": "advise.by_channel",
    "plan": "io.plan_table",
    "read": "io.reader",
    "recommend": "advise.picks.recommend",
    "recommend_at": "advise.picks.from_map",
    "recording_command": "advise.scan_command",
    "replay": "advise.access.replay",
    "sense": "advise.access.sensing",
    "signals": "detect.signals.listing",
    "tune": "forecast.tuning",
    "watch": "live.watcher",
    "write": "io.writer",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"bandcast.{_HOMES[name]}"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("bandcast")
    if name.isidentifier() and not name.startswith("_") and find_spec(f"bandcast.{name}"):
        return import_module(f"bandcast.{name}")
    raise AttributeError(f"module 'bandcast' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
