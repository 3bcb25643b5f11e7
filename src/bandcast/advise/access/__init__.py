"""A radio that senses a few channels in each slot: what to measure next, and replays of its policy."""
