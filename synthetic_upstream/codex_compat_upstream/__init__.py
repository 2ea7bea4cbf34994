"""Strict synthetic Responses API providers.

`conversation`, `seals` and `replies` know no wire format. `items`, `rules`, `events`, `delivery` and
`server` speak the Responses API, and `provider` joins the two halves.
"""

DEFAULT_MODEL = "gpt-6.1-sol"
