"""Profiles: the TOML files that say how to install, start and switch a subject."""
