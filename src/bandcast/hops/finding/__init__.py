"""From bursts to hoppers: their slot clock, their channel grid and their sequence."""
