"""The glue between contracts and pytest."""
