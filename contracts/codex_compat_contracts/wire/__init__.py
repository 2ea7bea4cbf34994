"""WIRE: what crosses a gateway arrives whole, in order and with its meaning."""
