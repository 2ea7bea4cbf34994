"""Choosing cases by a `-k` expression and by shard."""

import ast
import re
from collections.abc import Callable

from codex_compat.errors import HarnessError

_WORD = re.compile(r"[^\s()]+")


def matcher(expression: str | None) -> Callable[[str], bool]:
    """As in pytest: substrings, in any letter case, joined by and, or, not and parentheses.

    pytest's own `-k` also matches folder names, so `-k codex` would choose everything.
    """
    if not expression or not expression.strip():
        return lambda _: True
    quoted = _WORD.sub(
        lambda word: word[0] if word[0] in ("and", "or", "not") else f"({word[0].lower()!r})", expression
    )

    def holds(node: ast.expr, key: str) -> bool:
        match node:
            case ast.Constant(value=str(word)):
                return word in key
            case ast.UnaryOp(operand=operand):
                return not holds(operand, key)
            case ast.BoolOp(op=operator, values=values):
                return (all if isinstance(operator, ast.And) else any)(
                    [holds(value, key) for value in values]
                )
        raise SyntaxError

    try:
        tree = ast.parse(" ".join(quoted.split()), mode="eval").body
        holds(tree, "")
    except (SyntaxError, RecursionError, MemoryError):
        raise HarnessError(
            f"Cannot read -k '{expression}'. Join words with and, or, not and parentheses."
        ) from None
    return lambda key: holds(tree, key.lower())


def parse_shard(shard: str | None) -> tuple[int, int]:
    """The index from 0, and the count."""
    found = re.fullmatch(r"(\d{1,4})/(\d{1,4})", shard or "1/1")
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise HarnessError(f"--shard takes a part and a count, such as 2/3, not '{shard}'.")
    return int(found[1]) - 1, int(found[2])
