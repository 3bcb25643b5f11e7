"""`bandcast.load`: a saved model of any kind."""

from importlib import import_module
from typing import Any

from bandcast import files, registry
from bandcast.errors import BandcastError
from bandcast.learn import saving


def load(path: files.PathLike) -> Any:
    """A forecaster, hop predictor or map model that its `save` wrote."""
    kind = saving.load(path)[0]["kind"]
    if kind not in registry.kinds():
        raise BandcastError(f"{path}: this is not a saved bandcast model, or it is damaged.")
    return import_module(f"bandcast.{kind}.model").load(path)
