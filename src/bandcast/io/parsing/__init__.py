"""From bytes to numbers and times, whatever the format."""
