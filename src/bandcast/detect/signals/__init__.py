"""The signals in a log, and how they differ between two logs."""
