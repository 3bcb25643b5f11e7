"""Hop sequences."""
