"""POOL: several accounts at one provider, each with its own seals and quota."""
