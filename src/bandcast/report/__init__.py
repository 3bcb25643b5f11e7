"""Figures and pages."""

from bandcast.report.area import write_map
from bandcast.report.experiment import write_experiment
from bandcast.report.sweeps import write

__all__ = ["write", "write_experiment", "write_map"]
