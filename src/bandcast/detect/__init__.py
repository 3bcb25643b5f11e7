"""From levels and samples to what was on the air: CFAR, noise, activity, signals, faults and bursts."""
