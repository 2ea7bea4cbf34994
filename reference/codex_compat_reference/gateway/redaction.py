"""Keeping the providers' secrets out of all that leaves the gateway for Codex, Trace or the log."""

import base64
import html
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import parse_qsl, unquote, urlsplit

from codex_compat_reference.gateway.config import Provider

REDACTED = b"[redacted]"
SECRET_NAME = re.compile(r"auth|key|token|secret|cookie|pass|pwd|^sig|credential|account", re.IGNORECASE)
_PUBLIC_NAME = re.compile(r"agent|version|beta|referer|title|originator|accept|content|model", re.IGNORECASE)
_TOKEN = re.compile(r"(?=.*[0-9]|.*[a-z].*[A-Z]|.*[A-Z].*[a-z])(?!.*://)\S{16,}")
# Such a value, like the "ollama" or "not-needed" that local servers take for a key, also occurs in innocent text.
_ORDINARY = re.compile(r".{,7}|[a-z-]{,11}")
_HARMLESS = re.compile(r".{,3}|true|false|null")
_ESCAPED_LETTER = re.compile(rb"(?:\\u00|%)(?:3[0-9]|[46][1-9a-fA-F]|[57][0-9aA])")


class Secrets:
    def __init__(self, values: Iterable[str]) -> None:
        usable = {value for value in values if not _HARMLESS.fullmatch(value)}
        self._words = sorted(filter(_ORDINARY.fullmatch, usable), key=len, reverse=True)
        distinct = usable.difference(self._words)
        self.forms = sorted({form for value in distinct for form in _forms(value)}, key=len, reverse=True)
        self._longest_runs = [max(re.split(rb"[^a-zA-Z0-9]", _bytes(form)), key=len) for form in self.forms]

    def hide(self, text: bytes) -> bytes:
        # The patterns are slow, and nearly every text can be cleared without them.
        thorough = self.forms and _ESCAPED_LETTER.search(text)
        for form, run in zip(self.forms, self._longest_runs, strict=True):
            if thorough or run in text:
                text = _pattern(form, False).sub(REDACTED, text)
        return text

    def hide_in_error(self, text: bytes) -> bytes:
        """An error is where a provider quotes a key, so there even an ordinary word is taken for one."""
        text = self.hide(text)
        for word in self._words:
            text = _pattern(word, True).sub(REDACTED, text)
        return text

    def hide_in_text(self, text: str, *, error: bool = True) -> str:
        return (self.hide_in_error if error else self.hide)(_bytes(text)).decode(errors="surrogateescape")


def without_secrets(text: bytes, secrets: Iterable[str]) -> bytes:
    """A credential also turns up in bodies: in a provider's error, or in what a tool printed."""
    return Secrets(secrets).hide_in_error(text)


def secrets_of(provider: Provider) -> Iterator[str]:
    yield from provider.keys
    named = list(provider.headers.items())
    for url in map(urlsplit, (provider.url, provider.proxy or "")):
        named += parse_qsl(url.query)
        user, password = unquote(url.username or ""), unquote(url.password or "")
        yield password or user
        if user:
            yield f"{user}:{password}"
            named.append(("user", user))
    for name, value in named:
        if SECRET_NAME.search(name):
            # "Bearer KEY" and "session=KEY; other=KEY" may be quoted in part.
            yield value.rpartition(" ")[2]
            yield from (part for part in re.split(r"[\s;,=]", value) if _TOKEN.fullmatch(part))
            yield value
        elif not _PUBLIC_NAME.search(name):
            yield from filter(_TOKEN.fullmatch, value.split())


def _forms(secret: str) -> Iterator[str]:
    """Itself, its hex, and the part of its base64 that does not depend on the bytes before and after it."""
    yield from (secret, _bytes(secret).hex(), _bytes(secret).hex().upper())
    for shift in range(3):
        data = bytes(shift) + _bytes(secret)
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(data).decode()[(shift * 8 + 5) // 6 : len(data) * 8 // 6]


@lru_cache(maxsize=256)
def _pattern(form: str, whole_word: bool) -> re.Pattern[bytes]:
    spelled = b"".join(map(_spellings, form))
    if whole_word:
        # Not a JSON key or number, which would make the error unreadable.
        spelled = rb'(?<![a-zA-Z0-9_])(?<!":)(?<!": )%b(?![a-zA-Z0-9_]|":)' % spelled
    return re.compile(spelled)


def _spellings(character: str) -> bytes:
    """Plain, percent-encoded, as in an HTML error page, or JSON-escaped, also in JSON that is quoted in JSON."""
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).encode().split()
    ways = [
        b"(?i:%b)" % b"".join(b"%%(?:25)?%02x" % byte for byte in _bytes(character)),
        b"(?i:%b)" % b"".join(rb"\\{1,4}u" + unit for unit in units),
        b"(?i:&#x0*%x;|&#0*%d;)" % (ord(character), ord(character)),
        *([html.escape(character).encode()] if character in '&<>"' else []),
        (rb"\\{0,7}" if character in '"/\\' else b"") + re.escape(_bytes(character)),
    ]
    return b"(?:%b)" % b"|".join([*ways, rb"\+"] if character == " " else ways)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
