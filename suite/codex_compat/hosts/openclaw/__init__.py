"""The driver of OpenClaw."""
