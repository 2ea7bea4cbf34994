"""Running contracts under pytest and judging them."""
