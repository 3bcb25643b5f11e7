"""Scenes with known truth."""

from bandcast.simulate.hopper import hopping
from bandcast.simulate.sweeps import band

__all__ = ["band", "hopping"]
