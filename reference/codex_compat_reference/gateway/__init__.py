"""The reference gateway: one loopback listener between Codex and several providers.

`server` routes; `http_relay` and `socket_relay` carry a `turn` to the provider; `restore` replaces seals
that the provider cannot read, from `store` or from Codex's `rollout` files; `catalog` and `windows`
describe the provider's models to Codex; `pool` chooses an account; `bridge` translates to other protocols.
"""
