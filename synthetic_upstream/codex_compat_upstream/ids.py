"""Ids of responses, items and calls."""

import itertools
import secrets

# Every id holds this, so that a synthetic answer can be recognised behind any relay.
ID_SIGNATURE = "c0dec0a7"
_PROCESS = ID_SIGNATURE + secrets.token_hex(4)
_serial = itertools.count(1)
# Those that OpenAI gives responses and items leave a gateway little room under the limit of 64.
_LONG = ("resp", "msg", "rs", "fc", "ctc", "cmp")


def new_id(prefix: str) -> str:
    return f"{prefix}_{_PROCESS}{next(_serial):0{34 if prefix in _LONG else 8}x}"
