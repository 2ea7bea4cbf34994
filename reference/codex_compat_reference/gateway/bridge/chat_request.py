"""A prompt as a Chat Completions request, in the plainest form, which the most vendors take."""

import re
from collections.abc import Iterator

from codex_compat_reference.gateway.bridge.prompt import (
    Call,
    Concessions,
    Content,
    Image,
    Prompt,
    Step,
    Thought,
)
from codex_compat_reference.gateway.bridge.request import with_format_in_words
from codex_compat_reference.gateway.wire import Json, object_at

VALID_ID = re.compile(r"[!-~]{1,40}")
_OPTIONAL = (
    "reasoning_effort",
    "parallel_tool_calls",
    "response_format",
    "max_completion_tokens",
    "stream_options",
    "service_tier",
    "temperature",
    "top_p",
)
# No one request suits all vendors in these, so each waits for a refusal that names it.
_DEMANDS = {
    "reasoning everywhere": re.compile(r"reasoning_content"),
    "no reasoning": re.compile(
        r"^(?=.*(reasoning_content|'reasoning')).*(unsupported|not permitted|Unrecognized)"
    ),
    "signature everywhere": re.compile(r"thought.?signature", re.IGNORECASE),
    "no images": re.compile(r"unknown variant .image_url|image_url is only supported|not support image"),
}
# Google's documented stand-in, for a call that another model made.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_NO_IMAGE = "[An image was left out here, because this model cannot see images.]"


def write(prompt: Prompt, conceded: Concessions) -> Json:
    in_words = prompt.output_format and "response_format" in conceded
    instructions = with_format_in_words(prompt) if in_words else prompt.instructions
    messages: list[Json] = [{"role": "system", "content": instructions}] if instructions.strip() else []
    for turn in prompt.turns:
        messages += _step(turn, conceded) if isinstance(turn, Step) else [_user(turn.content, conceded)]
    _settle_reasoning([message for message in messages if message["role"] == "assistant"], conceded)
    limit = "max_tokens" if "max_completion_tokens" in conceded else "max_completion_tokens"
    body = {
        "model": prompt.model,
        "messages": messages,
        "stream": True,
        "stream_options": {"include_usage": True},
        "reasoning_effort": prompt.effort,
        "response_format": prompt.output_format and _response_format(prompt.output_format),
        "service_tier": prompt.service_tier,
        limit: prompt.max_tokens,
        **prompt.sampling,
        **_tools(prompt),
    }
    return {name: value for name, value in body.items() if value is not None and name not in conceded}


def concessions(complaint: str, sent: Json) -> Concessions:
    """What to give up, by the words of the provider's refusal."""
    demands = [name for name, words in _DEMANDS.items() if words.search(complaint)]
    return dict.fromkeys([*demands, *(name for name in _OPTIONAL if name in sent and name in complaint)])


def _settle_reasoning(answers: list[Json], conceded: Concessions) -> None:
    """Some vendors demand it on every answer, and some refuse even their own."""
    demanded = "reasoning everywhere" in conceded or any("reasoning_content" in each for each in answers)
    for answer in answers:
        if "no reasoning" in conceded:
            answer.pop("reasoning", None)
            answer.pop("reasoning_content", None)
        elif demanded:
            # Not empty, which a vendor may take for none.
            answer.setdefault("reasoning_content", " ")


def _tools(prompt: Prompt) -> Json:
    if not prompt.tools.functions:
        # An empty list is refused, and so are the options without a list.
        return {}
    chosen = prompt.chosen_tool and {"type": "function", "function": {"name": prompt.chosen_tool}}
    return {
        "tools": [{"type": "function", "function": vars(each)} for each in prompt.tools.functions.values()],
        "tool_choice": chosen or prompt.tool_choice,
        "parallel_tool_calls": prompt.parallel_calls,
    }


def _response_format(form: Json) -> Json:
    if form["type"] != "json_schema":
        return form
    return {"type": "json_schema", "json_schema": {name: it for name, it in form.items() if name != "type"}}


def _user(content: Content, conceded: Concessions) -> Json:
    if "no images" in conceded or not any(isinstance(part, Image) for part in content):
        return {"role": "user", "content": _text(content, _NO_IMAGE)}
    parts = [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": part.url}}
        for part in content
    ]
    return {"role": "user", "content": parts}


def _step(step: Step, conceded: Concessions) -> Iterator[Json]:
    texts = [part for part in step.parts if isinstance(part, str)]
    message: Json = {"role": "assistant", "content": "\n\n".join(texts) or None}
    signatures: Json = {}
    for state in (part.state for part in step.parts if isinstance(part, Thought)):
        signatures |= object_at(state, "signatures")
        # Under the name by which it came.
        for name, text in object_at(state, "reasoning").items():
            message[name] = message.get(name, "") + str(text)
    calls = [part for part in step.parts if isinstance(part, Call)]
    if calls and "signature everywhere" in conceded:
        signatures.setdefault(calls[0].id_at_codex, _UNSIGNED)
    if calls:
        message["tool_calls"] = [_call(call, signatures.get(call.id_at_codex)) for call in calls]
    yield message
    # A `tool` message holds text only, and nothing may come between two of them.
    shown: Content = []
    for result in step.results:
        text = _text(result.content, "[An image, which follows the results.]")
        yield {"role": "tool", "tool_call_id": result.call_id, "content": text}
        if images := [part for part in result.content if isinstance(part, Image)]:
            shown += [f"From the result of call {result.call_id}:", *images]
    if shown:
        yield _user(shown, conceded)


def _call(call: Call, signature: object) -> Json:
    written = {
        "id": call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": call.arguments},
    }
    return {**written, "extra_content": signature} if signature else written


def _text(content: Content, for_image: str) -> str:
    return "\n".join(part if isinstance(part, str) else for_image for part in content)
