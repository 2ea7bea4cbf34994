"""Reading a Responses request into a `Prompt`. Fields that only OpenAI knows end here."""

import re

import msgspec
from msgspec import Struct

from codex_compat_reference.gateway.bridge.history import History
from codex_compat_reference.gateway.bridge.prompt import Prompt
from codex_compat_reference.gateway.bridge.tools import Declared, Toolbox
from codex_compat_reference.gateway.errors import Refusal
from codex_compat_reference.gateway.wire import Json, input_items, object_at

_SUMMARY_REQUEST = (
    "The context is full, and what you write now will replace it. Write a summary from which you can carry "
    "on: what the user asked for and ruled out, what was done and found, exact names, paths and values, and "
    "what is left. Call no tool, and answer with the summary alone."
)
_EFFORTS = {None: None, "none": None, "minimal": "low", "low": "low", "medium": "medium"}


class Body(Struct, frozen=True):
    model: str
    input: list[Json] | str | None = None
    instructions: str | None = None
    tools: list[Declared] | None = None
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    reasoning: Json | None = None
    text: Json | None = None
    max_output_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    service_tier: str | None = None
    previous_response_id: str | None = None
    client_metadata: Json | None = None

    @property
    def items(self) -> list[Json]:
        return input_items({"input": self.input})


def read_prompt(body: Body, valid_id: re.Pattern[str], *, compact_route: bool = False) -> Prompt:
    if body.previous_response_id:
        raise Refusal(
            "previous_response_not_found", "This provider keeps no responses. Send the whole input."
        )
    tools = Toolbox()
    history = _history(body, tools, valid_id)
    compacts = compact_route or any(item.get("type") == "compaction_trigger" for item in body.items[-1:])
    if compacts:
        history.user([_SUMMARY_REQUEST])
    # The tools stay while it compacts, since the provider's cache depends on them.
    choice, chosen = ("none", None) if compacts else _tool_choice(body.tool_choice or "auto", tools)
    effort = history.effort or (body.reasoning or {}).get("effort")
    form = object_at(body.text or {}, "format")
    sampling = {"temperature": body.temperature, "top_p": body.top_p}
    return Prompt(
        model=body.model,
        instructions="\n\n".join(text for text in (body.instructions or "", *history.instructions) if text),
        turns=history.finish(),
        tools=tools,
        tool_choice=choice,
        chosen_tool=chosen,
        parallel_calls=body.parallel_tool_calls,
        effort=_EFFORTS.get(str(effort) if effort else None, "high"),
        output_format=form if form.get("type") in ("json_schema", "json_object") and not compacts else None,
        max_tokens=body.max_output_tokens,
        sampling={name: value for name, value in sampling.items() if value is not None},
        service_tier=body.service_tier,
        compacts=compacts,
    )


def with_format_in_words(prompt: Prompt) -> str:
    """The instructions, for a provider that cannot enforce the format."""
    schema = msgspec.json.encode(object_at(prompt.output_format or {}, "schema")).decode()
    return f"{prompt.instructions}\n\nYour final answer must be only JSON that matches this schema: {schema}"


def _history(body: Body, tools: Toolbox, valid_id: re.Pattern[str]) -> History:
    history = History(tools, valid_id)
    try:
        tools.offer(body.tools or [])
        for item in body.items:
            history.add(item)
    except msgspec.ValidationError as error:
        raise Refusal("invalid_json", f"An input item is not as expected: {error}.") from None
    except RecursionError:
        raise Refusal("request_too_deep", "The request's JSON is nested too deeply.") from None
    return history


def _tool_choice(given: str | Json, tools: Toolbox) -> tuple[str, str | None]:
    if isinstance(given, dict) and isinstance(given.get("name"), str):
        return "required", tools.name_of(given.get("namespace"), given["name"])
    mode = given if isinstance(given, str) else given.get("mode")
    return mode if mode in ("none", "required") else "auto", None
