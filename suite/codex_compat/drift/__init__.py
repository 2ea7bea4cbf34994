"""What a new Codex sends or needs that an old one did not."""
