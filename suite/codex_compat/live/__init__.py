"""The real-environment procedure, against the user's own official account and relay."""
