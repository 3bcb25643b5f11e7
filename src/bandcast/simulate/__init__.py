"""Scenes with known truth."""

from bandcast.simulate.sweeps import band

__all__ = ["band"]
