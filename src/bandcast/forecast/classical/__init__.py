"""The forecasters that need no network."""
