"""Contract tests for gateways and hosts around the Codex CLI."""

__version__ = "0.1.0"
