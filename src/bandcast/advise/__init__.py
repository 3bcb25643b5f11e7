"""Advice on channels. The modules here serve all of it, and each subpackage gives one kind."""
