"""Comparing the client's hop with the provider's, by meaning and in both directions."""
