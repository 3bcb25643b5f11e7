"""Watching a band as it is scanned: the follow loop and its server."""
