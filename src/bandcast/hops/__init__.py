"""Frequency hoppers: their channel grid, slot clock and sequence."""

from bandcast.hops.sequence import Hopper, find, labelled, table

__all__ = ["Hopper", "find", "labelled", "table"]
