"""Turning results into reports, baselines and delivery records."""
