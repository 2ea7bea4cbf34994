"""Telling a secret from an ordinary value, by its name and by its shape."""

import re
from collections.abc import Iterator

_SECRET_WORD = re.compile(
    r"\w*(secret|passw(or)?d|passphrase|passcode|token|apikey|credentials?)"
    r"|key|keys|pass|pw|pwd|pin|auth|authorization|authentication|bearer|cookie|sig|signature|salt|dsn|pat"
)
# A name that ends so says where a secret is, or what kind it is.
_ABOUT_A_SECRET = re.compile(r"url|uri|file|path|dir|env|name|type|mode|method|header|count|limit|length|ttl")
_NO_SECRET = re.compile(r"(?i)cache.?key|websocket.?key|idempotency|public.?key|primary.?key")

# Group 1 of each is the secret.
SHAPES = tuple(
    re.compile(shape)
    for shape in (
        r"(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
        r"(?<![\w-])((?:sk|pk|rk|xai|gsk|hf|glpat|gh[pousr]|github_pat|xox[a-z]|npm|whsec)[-_][\w-]{16,})",
        r"(?<![\w-])((?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,})",
        r"://[^\s/:@\"]{0,200}:([^\s/\"\[]{1,200})@",
        r"\b(?:Bearer|Basic) (?![A-Za-z][a-z]*\b)([\w.~+/=-]{8,})",
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----([\w\s+/=\\]+)",
    )
)
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?=([\w.-]{2,60})(?:\\?["'])?(?:[ \t]*(?:=>|[:=])[ \t]*|(?<=[a-z])[ ](?:is[ ])?(?=\S*\d))"""
    r"""(?:(?i:bearer|basic|token)[ ])?"""
    r"""(?:\\?"((?:[^"\\\n]|\\[^"\n]){1,500})\\?"|'([^'\n]{1,500})'|([^\s"'&]{1,500})))"""
)
_TOKEN = re.compile(r"(?<![\w+-])[\w+-]{16,500}(?![\w+-])", re.ASCII)
_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_ID_OR_SEAL = re.compile(
    rf"gAAAAA[\w=-]+|(resp|msg|rs|fc|fco|ctc|ctco|call|cmp|ws|item|req|toolu|chatcmpl|rollout)[_-][\w-]+|{_UUID}"
)
_ORDINARY_PIECE = re.compile(r"[A-Z]{0,5}[a-z]{1,15}\d{0,3}|[A-Z]{1,14}\d{0,3}|\d{1,13}[A-Za-z]{0,2}\d{0,2}|")
_PLACEHOLDER = re.compile(r"(?i)[\[<{($*].*[\]>})*]|\$\w+|true|false|null|none|undefined|missing|required")


def is_secret_name(name: str) -> bool:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    if not words or _ABOUT_A_SECRET.fullmatch(words[-1]) or _NO_SECRET.search(name):
        return False
    return any(map(_SECRET_WORD.fullmatch, words))


def is_id(value: str) -> bool:
    return bool(_ID_OR_SEAL.fullmatch(value))


def is_ordinary(value: str) -> bool:
    """Words and small numbers, as in a marker, a model's name, a version, a date or a path."""
    if len(value) < 8:
        return True
    pieces = re.split(r"[\s_.,:;/=()*+-]", value)
    # Random letters change case far more often than words do.
    return all(
        len(piece) <= 40 and len(re.findall("[a-z][A-Z]", piece)) * 5 <= len(piece) and _is_word(piece)
        for piece in pieces
    )


def _is_word(piece: str) -> bool:
    return all(map(_ORDINARY_PIECE.fullmatch, re.split(r"(?<=[a-z])(?=[A-Z])", piece)))


def could_be_secret(value: str) -> bool:
    """For a value under a secret's name."""
    return len(value) >= 6 and not _PLACEHOLDER.fullmatch(value)


def assignments(text: str) -> Iterator[tuple[str, str]]:
    """Each `name=value` and `name: value`, as logs and most formats of settings write them."""
    for found in _ASSIGNMENT.finditer(text):
        yield found[1], found[2] or found[3] or found[4].rstrip(",;})")


def shaped_secrets(text: str) -> Iterator[str]:
    return (found[1] for shape in SHAPES for found in shape.finditer(text))


def named_secrets(text: str) -> Iterator[str]:
    for name, value in assignments(text):
        # In "invalid key: provided twice", a sentence goes on.
        prose = (
            name.isalpha() and re.fullmatch(r"[A-Za-z][a-z]{0,11}\.?", value) and "pass" not in name.lower()
        )
        if is_secret_name(name) and could_be_secret(value) and not prose:
            yield value


def random_tokens(text: str) -> Iterator[str]:
    return (token for token in _TOKEN.findall(text) if not (is_id(token) or is_ordinary(token)))
