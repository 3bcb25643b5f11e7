"""`bandcast.load`: a saved model of any kind."""

from importlib import import_module
from typing import Any

from bandcast import files, registry, user_code
from bandcast.errors import BandcastError
from bandcast.learn import saving


def load(path: files.PathLike, model: Any = None) -> Any:
    """Open the forecaster, hop predictor or map model that its `save` wrote to `path`.

    The file holds no code, and none that it names is run. So for a model of your own, give its class as
    `model`, or write `path` as "mine.py:band.model".
    """
    code, file = user_code.split(path)
    kind = saving.load(file or code)[0]["kind"]
    if kind not in registry.kinds():
        raise BandcastError(f"{path}: this is not a saved bandcast model, or it is damaged.")
    if model is not None:
        registry.check(model, kind=kind)
    return import_module(f"bandcast.{kind}.model").load(path)
