"""What everything.py runs: inputs, peers, cases, and the runner and table that join them."""
