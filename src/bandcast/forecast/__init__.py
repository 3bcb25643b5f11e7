"""Models over time, and their backtest."""
