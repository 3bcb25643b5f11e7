"""From parsed rows to one spectrum: its sweeps, its two axes, and where its levels lie."""
