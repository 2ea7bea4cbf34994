"""All that crosses between Codex and a provider, and what a user suffers when it does not."""
