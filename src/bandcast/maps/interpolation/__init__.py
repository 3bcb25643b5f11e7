"""Models that carry readings over to other positions and times, and the validation that weighs them."""
