"""Profiles: the TOML files that say how to install, start and switch a subject."""

# The profile that `init` writes, and that plain pytest uses by default.
OWN_PROFILE = "codex-compat.toml"
