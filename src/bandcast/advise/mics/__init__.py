"""Frequencies for wireless microphones."""
