"""The two clients, real Codex and a scripted one, behind the interface in base.py."""
