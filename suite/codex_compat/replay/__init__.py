"""Playing the conversation of a Codex rollout through a gateway."""
