"""Text of the same shape, with none of the words.

Letters and digits are drawn by their position, and never worked out from the original, so nothing can be decoded.
"""

import itertools
import random
import re
import string
import unicodedata
from collections.abc import Callable, Iterator

_TAGS = (
    "think|thinking|script|environment_context|cwd|shell|user_instructions|INSTRUCTIONS|permissions instructions|"
    "collaboration_mode|multi_agent_role|multi_agent_mode|turn_aborted|user_action|subagent_notification|image|tools|"
    "tool_call|function_call"
)
# What gateways react to, and which is nobody's own.
_SYNTAX = (
    rf"</?(?:{_TAGS})>|<\|(?:endoftext|endofprompt|im_start|im_end|fim_(?:prefix|middle|suffix))\|>"
    r"|\\[nrtbf\\\"]|\x1b\[[0-9;]{0,8}m|&(?:amp|lt|gt|quot);|%[sd]\b|\[DONE\]|# AGENTS\.md instructions"
    r"|\*\*\* (?:(?:Begin|End) Patch|(?:Add|Update|Delete) File:)"
    r"|\b(?:true\b|false\b|null\b|NaN\b|Infinity\b|https?://|data: |event: |Message Type: )"
)
_SPECIAL = re.compile(
    r"\\u(?P<escape>[0-9a-fA-F]{4})"
    r'|"(?P<key>[^"\\\s]{1,64})"(?=\s?:)'
    rf"|(?P<syntax>{_SYNTAX})"
    # The case and the slashes of base64 would give away part of each byte.
    r"|(?<![\w+/])(?:(?P<encoded>[A-Za-z0-9+/]{64,})|(?P<exponent>[0-9]{1,20}(?:\.[0-9]{1,20})?[eE][+-]?[0-9]{1,3}\b))"
)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
# Tried first, so that a stand-in shows in most fonts.
_FAMILIAR = "éÉæ汉あアが한яЯйαΑאا٣कก🙂★\u0301"
_TAG_CHARACTERS = range(0xE0000, 0xE0080)


def _drawing(alphabet: str) -> bytes:
    """The table that turns any byte into one of these."""
    return bytes(itertools.islice(itertools.cycle(alphabet.encode()), 256))


def _classes(lower: str) -> list[tuple[bytes, bytes]]:
    """Each class of characters as a mask, with what takes its place. No zero is drawn, since none may lead."""
    pairs = (
        (string.ascii_lowercase, lower),
        (string.ascii_uppercase, lower.upper()),
        (string.digits, "123456789"),
    )
    return [(bytes(255 * (chr(byte) in own) for byte in range(256)), _drawing(new)) for own, new in pairs]


# Without vowels no word is spelt by chance.
_LETTERS, _HEX = _classes("bcdfghjklmnpqrstvwxz"), _classes("abcdef")
_BLANKING = bytes(0 if bytes([byte]).isalnum() else byte for byte in range(256))
_BASE64 = _drawing(string.ascii_letters + string.digits)


class _Likenesses(dict[int, int]):
    """For each character beyond ASCII, the one that stands for all of its script, kind and length."""

    def __init__(self) -> None:
        self._first: dict[object, int] = {}
        self._unseen: Iterator[int] = itertools.chain(map(ord, _FAMILIAR), range(0x80, 0x110000))

    def __missing__(self, code: int) -> int:
        if code < 0x80 or (unicodedata.category(chr(code))[0] in "PZ" or _is_control(code)):
            return self.setdefault(code, code)
        kind = _kind(code)
        while kind not in self._first:
            self._first.setdefault(_kind(other := next(self._unseen)), other)
        return self.setdefault(code, self._first[kind])


def _is_control(code: int) -> bool:
    """Tag characters are invisible too, but they spell ASCII."""
    return unicodedata.category(chr(code)) in ("Cc", "Cf") and code not in _TAG_CHARACTERS


def _kind(code: int) -> object:
    character = chr(code)
    category = unicodedata.category(character)
    script = unicodedata.name(character, "").partition(" ")[0] if category[0] in "LM" else ""
    unstable = [unicodedata.is_normalized(form, character) for form in ("NFC", "NFD", "NFKC")]
    length = len(character.encode(errors="surrogatepass"))
    return script, category, length, _is_control(code), *unstable


_LIKENESSES = _Likenesses()


class Scrambler:
    def __init__(self, stand_in_key: Callable[[str], str]) -> None:
        self._key = stand_in_key
        self.noise = random.Random(0).randbytes

    def characters(self, text: str, *, hexadecimal: bool = False) -> str:
        """Every letter and digit, whatever it is part of. Whole numbers do the work, at C's speed."""
        data = text.encode()
        noise, mixed = self.noise(len(data)), int.from_bytes(data.translate(_BLANKING))
        for mask, drawing in _HEX if hexadecimal else _LETTERS:
            mixed |= int.from_bytes(data.translate(mask)) & int.from_bytes(noise.translate(drawing))
        result = mixed.to_bytes(len(data)).decode()
        return (
            result if result.isascii() else _NOT_ASCII.sub(lambda run: run[0].translate(_LIKENESSES), result)
        )

    def text(self, text: str) -> str:
        """JSON in it stays valid, with the same structure."""
        scrambled, pieces, end = self.characters(text), list[str](), 0
        for found in _SPECIAL.finditer(text):
            pieces += scrambled[end : found.start()], self._special(found)
            end = found.end()
        return "".join([*pieces, scrambled[end:]])

    def _special(self, found: re.Match[str]) -> str:
        match found.lastgroup:
            case "escape":
                code = int(found["escape"], 16)
                if 0xD800 <= code < 0xE000:
                    return "\\ud83d" if code < 0xDC00 else "\\ude42"
                return f"\\u{ord(self.characters(chr(code))):04x}"
            case "key":
                return f'"{self._key(found["key"])}"'
            case "encoded":
                return self.noise(len(found[0])).translate(_BASE64).decode()
            case "exponent":
                number, power = re.split("(?=[eE])", found[0])
                return self.characters(number) + re.sub("[0-9]", "1", power)
        return found[0]
