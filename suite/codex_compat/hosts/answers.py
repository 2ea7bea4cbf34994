"""The ways in which a model goes through a turn, as replies for the provider's script."""

import secrets
from collections.abc import Callable
from typing import Literal

from codex_compat_upstream.replies import Reply, call_tool, emit, refuse, run_tool, say, think

# Beyond the automatic limit of every model in Codex's catalog.
OVERFULL_TOKENS = 950_000
FOREIGN_TEXT = 'é 汉字，テスト 🙂 "quoted" \\n ${x} <b>\n\n  and a second line'


def say_as(phase: Literal["commentary", "final_answer"], text: str) -> Reply:
    """Commentary is what a model tells its user along the way."""
    content = [{"type": "output_text", "text": text, "annotations": [], "logprobs": []}]
    message = {"type": "message", "id": f"msg_{secrets.token_hex(12)}", "role": "assistant", "phase": phase}
    return emit({**message, "status": "completed", "content": content})


def apply_patch(adding: str) -> Reply:
    """Have Codex write a new file with this line."""
    patch = f"*** Begin Patch\n*** Add File: patched-{secrets.token_hex(4)}.txt\n+{adding}\n*** End Patch"
    return call_tool("apply_patch", patch)


def _tool(number: int) -> Reply:
    return run_tool(printing=f"TOOL-{number}")


# Each takes the turn's number, and all but the failing ones end in ANSWER with that number.
ANSWERS: dict[str, Callable[[int], list[Reply]]] = {
    "": lambda n: [say(f"ANSWER-{n}")],
    "reasoning": lambda n: [
        think(f"THOUGHT-{n}", summary=[f"FIRST-THOUGHT-{n}", f"LAST-THOUGHT-{n}"]) + say(f"ANSWER-{n}")
    ],
    "tool": lambda n: [say(f"PREAMBLE-{n}") + _tool(n), say(f"ANSWER-{n}")],
    "patch": lambda n: [apply_patch(f"ARGUMENT-{n}"), say(f"ANSWER-{n}")],
    "commentary": lambda n: [
        say_as("commentary", f"REMARK-{n}") + _tool(n),
        say_as("final_answer", f"ANSWER-{n}"),
    ],
    "late commentary": lambda n: [
        say_as("final_answer", f"ANSWER-{n}") + say_as("commentary", f"REMARK-{n}")
    ],
    "two answers": lambda n: [
        say_as("final_answer", f"FIRST-ANSWER-{n}") + say_as("final_answer", f"ANSWER-{n}")
    ],
    "foreign text": lambda n: [say(f"ANSWER-{n} {FOREIGN_TEXT}")],
    "token pressure": lambda n: [_tool(n).using(OVERFULL_TOKENS), say(f"ANSWER-{n}")],
    "error": lambda n: [refuse(400, "invalid_value").always()],
    "error of size": lambda n: [Reply().ended("failed", code="context_length_exceeded")],
    "error after a tool": lambda n: [_tool(n), refuse(400, "invalid_value").always()],
}
