"""Hop sequences in files: reading them, and answering in their own times and frequencies."""
