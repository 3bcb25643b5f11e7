"""Turn what a radio receiver heard into what will be clear next.

The public names stand in __init__.pyi, and load on first use.
"""

from importlib import import_module
from typing import Any

import lazy_loader

_lazily, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("bandcast")
    return _lazily(name)
