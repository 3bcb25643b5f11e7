"""Unlike sensors brought onto one plane, one clock, one frequency axis and one scale of levels."""
