"""MO01: each connection has its own valid model catalog, with the exact model and the right limits."""
