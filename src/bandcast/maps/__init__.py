"""Many sensors, one map: levels and occupancy over time, frequency and position."""
