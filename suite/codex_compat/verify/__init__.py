"""`codex-compat verify`: choosing the cases of a run, and summing them up."""
