"""Strict synthetic model providers.

`conversation`, `tools`, `seals` and `replies` know no wire format. A `protocol.Protocol` is one wire format, in
a sub-package of its own. `provider` joins the two, `delivery` answers an HTTP request with no server in
sight, and `server` and `sockets` put that on a port.
"""

DEFAULT_MODEL = "gpt-6.1-sol"
