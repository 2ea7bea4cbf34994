"""Both hops of a call that a gateway translated, compared by what the model saw and said.

Nothing is translated back. What is compared must be kept by any bridge, and docs/verify-a-bridge.md lists it.
"""
