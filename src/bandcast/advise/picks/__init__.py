"""The channels most likely to stay clear: from logs, or from a map."""
