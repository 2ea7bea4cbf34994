"""CL01: the client and the actual upstream agree on provider, model and auth."""
