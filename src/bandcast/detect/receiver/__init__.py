"""What the receiver adds to a log: spurs, gain steps, overload and errors of level."""
