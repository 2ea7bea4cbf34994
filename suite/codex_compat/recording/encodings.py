"""The forms in which programs pass a secret on."""

import base64
import html
import json
import re
import shlex
from functools import lru_cache
from urllib.parse import quote, quote_plus

# A shorter piece of base64 or hex turns up by chance.
SHORTEST_ENCODED = 6


@lru_cache(maxsize=1024)
def encoded_forms(secret: str) -> frozenset[str]:
    """The secret itself, escaped up to twice, in hex, and in base64 wherever it starts in the encoded text."""
    secret = secret.encode(errors="replace").decode()
    escaped = _escaped(secret)
    packed = {form for text in escaped for form in _in_base64(text.encode())}
    packed |= {secret.encode().hex(), secret.encode().hex().upper()}
    packed = {form for form in packed if len(form) >= SHORTEST_ENCODED}
    return frozenset(form for text in escaped | packed for form in _escaped(text))


def _escaped(text: str) -> set[str]:
    if re.fullmatch(r"[A-Za-z0-9_.-]*", text):
        return {text}
    in_json = {json.dumps(text, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
    # What PHP and Go escape besides.
    in_json |= {form.replace("/", "\\/") for form in in_json}
    in_json |= {re.sub("[<>&]", lambda it: f"\\u{ord(it[0]):04x}", form) for form in in_json}
    # Libraries disagree on which signs need no escape.
    in_url = {quote(text, safe) for safe in ("", "/", "!'()*", "!#$&'()*+,/:;=?@", "!$&'()*+,;=")}
    in_url |= {quote_plus(text), quote_plus(text, "*").replace("~", "%7E")}
    in_url |= {re.sub("%..", lambda it: it[0].lower(), form) for form in in_url}
    in_html = {
        html.escape(text),
        html.escape(text, quote=False),
        html.escape(text).replace("&#x27;", "&#39;"),
    }
    in_code = {
        repr(text)[1:-1],
        ascii(text)[1:-1],
        repr(text.encode())[2:-1],
        shlex.quote(text).removeprefix("'").removesuffix("'"),
    }
    return {text, text.encode().decode("latin-1"), *in_json, *in_url, *in_html, *in_code}


def _in_base64(raw: bytes) -> set[str]:
    """For each alignment, the characters that the bytes decide alone, and those with a padded end."""
    forms = set()
    for shift, undecided in enumerate((0, 2, 3)):
        encoded = base64.b64encode(bytes(shift) + raw).decode()
        forms |= {encoded[undecided : (shift + len(raw)) * 4 // 3], encoded[undecided:]}
    return forms | {form.replace("+", "-").replace("/", "_") for form in forms}
