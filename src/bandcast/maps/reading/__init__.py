"""From tables, site lists and GPX tracks to one table of observations."""
