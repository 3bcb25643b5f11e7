"""bandcast's own access policy, and the two models behind it."""

from bandcast.advise.scheduler.policy import Scheduler

__all__ = ["Scheduler"]
