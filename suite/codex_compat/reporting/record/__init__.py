"""Delivery records: what was proven about one build, and what was not."""
