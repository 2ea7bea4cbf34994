"""`codex-compat doctor`: the shortest way through a run, one check at a time."""
