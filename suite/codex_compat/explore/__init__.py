"""Conversations that nobody wrote: generating them, shrinking those that fail, and writing those as contracts."""
