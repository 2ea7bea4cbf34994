"""CL02: one thread continues across providers."""
