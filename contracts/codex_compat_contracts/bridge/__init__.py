"""BRIDGE: what only a translation to Chat Completions or Anthropic Messages can break."""
