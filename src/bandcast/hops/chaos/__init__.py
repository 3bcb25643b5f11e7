"""Families that learn the map behind a chaotic sequence."""
