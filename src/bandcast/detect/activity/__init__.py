"""What is busy in a log, and for how much of the time."""
