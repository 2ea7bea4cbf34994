"""Ids of responses, items and calls."""

import itertools
import secrets

# Every id holds this, so that a synthetic answer can be recognised behind any relay.
ID_SIGNATURE = "c0dec0a7"
_PROCESS = ID_SIGNATURE + secrets.token_hex(4)
_serial = itertools.count(1)


def new_id(prefix: str) -> str:
    return f"{prefix}_{_PROCESS}{next(_serial):08x}"
