"""`codex-compat matrix`: subjects by Codex versions."""
