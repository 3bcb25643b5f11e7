"""Channels that the receiver skipped, inferred from those that it measured."""
