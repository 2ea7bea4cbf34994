"""The files that `init` and `new` write into a user's project."""
