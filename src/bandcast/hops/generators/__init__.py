"""Families that recover a pseudo-random generator from its output."""
