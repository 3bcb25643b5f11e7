"""Scenes with known truth."""

from bandcast.simulate.chaos import chaotic, lyapunov
from bandcast.simulate.hopper import hopping
from bandcast.simulate.sensors import city
from bandcast.simulate.sweeps import band

__all__ = ["band", "chaotic", "city", "hopping", "lyapunov"]
