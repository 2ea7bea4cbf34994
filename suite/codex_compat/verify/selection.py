"""Choosing cases by a `-k` expression and by shard."""

import ast
import re
from collections.abc import Callable, Collection, Iterator

from codex_compat.errors import HarnessError

_WORD = re.compile(r"[^\s()]+")
_CASE = re.compile(r"\w+\.[\w-]+:(codex|scripted)(:(http|websocket))?")


def matcher(expression: str | None, keys: Collection[str] = ()) -> Callable[[str], bool]:
    """As in pytest: substrings, in any letter case, joined by and, or, not and parentheses.

    pytest's own `-k` also matches folder names, so `-k codex` would choose everything.
    A word that is one of the `keys` in full chooses that case alone.
    """
    if not expression or not expression.strip():
        return lambda _: True
    tree, whole = _parsed(expression), {key.lower() for key in keys}

    def holds(node: ast.expr, key: str) -> bool:
        match node:
            case ast.UnaryOp(operand=operand):
                return not holds(operand, key)
            case ast.BoolOp(op=operator, values=values):
                return (all if isinstance(operator, ast.And) else any)(
                    [holds(value, key) for value in values]
                )
        word = ast.literal_eval(node)
        return bool(word == key if word in whole else word in key)

    return lambda key: holds(tree, key.lower())


def check_words(expression: str | None, keys: Collection[str]) -> list[str]:
    """Refuses a word that was to choose cases and matches none. Returns those that were to leave some out."""
    if not expression or not expression.strip():
        return []
    spelt = {word.lower(): word for word in _WORD.findall(expression)}
    words = _words(_parsed(expression))
    idle = [(spelt[word], wanted) for word, wanted in words if not any(word in key.lower() for key in keys)]
    if missed := [repr(word) for word, wanted in idle if wanted]:
        raise HarnessError(
            f"In -k, {', '.join(missed)} matches no case. `codex-compat list` shows the contracts."
        )
    if not any(map(matcher(expression, keys), keys)):
        raise HarnessError(f"No case matches all of -k '{expression}'.")
    return [word for word, _ in idle]


def names_one_case(expression: str | None) -> bool:
    """As the `rerun` line of a failure does."""
    return bool(_CASE.fullmatch(expression or ""))


def _parsed(expression: str) -> ast.expr:
    quoted = _WORD.sub(
        lambda word: word[0] if word[0] in ("and", "or", "not") else f"({word[0].lower()!r})", expression
    )
    try:
        tree = ast.parse(" ".join(quoted.split()), mode="eval").body
        list(_words(tree))
    except (SyntaxError, RecursionError, MemoryError):
        raise HarnessError(
            f"Cannot read -k '{expression}'. Join words with and, or, not and parentheses."
        ) from None
    return tree


def _words(node: ast.expr, wanted: bool = True) -> Iterator[tuple[str, bool]]:
    match node:
        case ast.Constant(value=str(word)):
            yield word, wanted
        case ast.UnaryOp(operand=operand):
            yield from _words(operand, not wanted)
        case ast.BoolOp(values=values):
            for value in values:
                yield from _words(value, wanted)
        case _:
            raise SyntaxError


def parse_shard(shard: str | None) -> tuple[int, int]:
    """The index from 0, and the count."""
    found = re.fullmatch(r"(\d{1,4})/(\d{1,4})", shard or "1/1")
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise HarnessError(f"--shard takes a part and a count, such as 2/3, not '{shard}'.")
    return int(found[1]) - 1, int(found[2])
