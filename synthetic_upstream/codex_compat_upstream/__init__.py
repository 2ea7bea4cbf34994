"""Strict synthetic Responses API providers."""
