"""A case's evidence: the tap's messages and the story's steps on one clock, and the mirror after each step."""

from collections.abc import Iterator

import orjson

from codex_compat.hosts.messages import Message
from codex_compat.hosts.steps import Step, markers_of
from codex_compat.hosts.watch import Watch

MAX_TEXT = 400
MAX_MARKERS = 60


def logs(watch: Watch) -> dict[str, str]:
    """Streaming deltas are left out, unless the tap did something to one."""
    record = watch.record
    steps = sorted((step for chat in record.chats for step in chat.steps), key=lambda step: step.began)
    shown = (it for it in record.tap.messages if it.fate or not it.method.lower().endswith("delta"))
    lines = [(it.at, message_line(it)) for it in shown]
    lines += [(at, "== the host is killed") for at in record.crashes]
    lines += [line for step in steps for line in _step_lines(step)]
    lines += [
        (
            step.read_at,
            f"!! {it.code}, after the {step}: {it.message} sent: {_cut(it.sent)}; arrived: {_cut(it.arrived)}",
        )
        for it, step in watch.breaches
    ]
    lines.sort(key=lambda line: line[0])
    return {
        "tap.log": "".join(f"{at - lines[0][0]:8.3f} {text}\n" for at, text in lines),
        "mirror.log": "".join(f"{line}\n" for step in steps for line in _mirror_lines(step)),
    }


def message_line(message: Message) -> str:
    fate = f" [{message.fate}]" if message.fate else ""
    body = orjson.dumps(_shortened(message.body)).decode()
    return f"#{message.link.number} {message.sender:<5} {message.method}{fate} {body}"


def _step_lines(step: Step) -> Iterator[tuple[float, str]]:
    yield step.began, f"== {step} begins"
    if step.outcome:
        yield step.ended, f"== {step} {'succeeds' if step.ok else 'fails'}: {_cut(step.outcome.text)!r}"


def _mirror_lines(step: Step) -> Iterator[str]:
    if step.after:
        yield f"After the {step}, with the native compactions {step.after.compactions}:"
        old = step.before.entries if step.before else []
        kept = len(old) if step.after.entries[: len(old)] == old else 0
        yield from [f"  the {kept} entries that it had"] * bool(kept)
        for entry in step.after.entries[kept:]:
            yield f"  {' '.join(filter(None, (entry.id, entry.kind, entry.tool, entry.call_id)))} {_cut(entry.text)!r}"


def _shortened(value: object) -> object:
    """Each text is cut by itself, so that no field is lost behind a long one."""
    if isinstance(value, dict):
        return {key: _shortened(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_shortened(part) for part in value]
    return _cut(value) if isinstance(value, str) else value


def _cut(text: str) -> str:
    if len(text) <= MAX_TEXT:
        return text
    markers = " ".join(markers_of(text)[:MAX_MARKERS]) or "no marker"
    return f"{text[: MAX_TEXT // 2]} [... {len(text)} characters in all, with {markers} ...] {text[-MAX_TEXT // 2 :]}"
