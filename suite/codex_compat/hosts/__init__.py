"""Verifying a host: the tap on its app-server connection, and the drivers that operate it."""
