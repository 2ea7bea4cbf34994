"""From an exception to a verdict, a message, and ways of failing that stay the same from run to run."""

import re
import traceback

from codex_compat.errors import Broken, HarnessError
from codex_compat.results.model import Verdict

MAX_MESSAGE = 6000
MAX_WAY = 400

_VOLATILE = (
    (re.compile(r" ?\(scenario [0-9a-f]+\)"), ""),
    (re.compile(r"/[^\s'\"]*codex-compat-[^\s'\"]*"), "PATH"),
    (re.compile(r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"), "ID"),
    (re.compile(r"gAAA[\w=-]*(\.\.\.[\w=-]*)?"), "SEAL"),
    (re.compile(r"\b(?=[\w-]*\d)[\w-]{20,}={0,2}"), "ID"),
    (re.compile(r"(127\.0\.0\.1|localhost):\d+"), r"\1"),
    (re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+Z?"), "TIME"),
    (re.compile(r"\b\d+(\.\d+)? ?(ms|s|seconds)\b"), "N s"),
)


def steady(text: str) -> str:
    text = " ".join(text[: MAX_WAY * 10].split())
    for pattern, replacement in _VOLATILE:
        text = pattern.sub(replacement, text)
    return text[:MAX_WAY].rstrip()


def describe(error: BaseException) -> tuple[Verdict, str, tuple[str, ...]]:
    if isinstance(error, HarnessError | OSError):
        return "error", str(error)[:MAX_MESSAGE], ()
    if not isinstance(error, AssertionError):
        return "error", "".join(traceback.format_exception(error, limit=-4))[-MAX_MESSAGE:].strip(), ()
    # pytest adds its reading of the expression, which helps only where the contract gave no message.
    message = str(error).partition("\nassert ")[0].strip()[:MAX_MESSAGE] or "An assertion failed."
    ways = error.ways if isinstance(error, Broken) and error.ways else message.splitlines()[:1]
    return "fail", message, tuple(ways)
