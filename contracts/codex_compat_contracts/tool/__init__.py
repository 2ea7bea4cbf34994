"""TOOL: the tools that Codex runs itself, and the child threads that it starts."""
