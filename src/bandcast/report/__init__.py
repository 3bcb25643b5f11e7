"""Figures and pages."""

from bandcast.report.sweeps import write

__all__ = ["write"]
