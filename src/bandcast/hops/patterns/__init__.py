"""Families that count what came before: periods, contexts and rounds."""
