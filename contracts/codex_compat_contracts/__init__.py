"""The built-in contracts, one folder per feature."""
