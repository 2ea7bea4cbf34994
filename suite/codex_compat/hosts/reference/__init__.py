"""The driver of the reference host."""
