"""Changes to a request that the gateway makes only after a provider has refused it as it was."""

import re

from codex_compat_reference.gateway.wire import Json, input_items

# Codex asks this hidden model about approvals whenever its catalog, however old, has a record for it.
REVIEWER = "codex-auto-review"
_THREADS_REMEMBERED = 1000
_CIPHERTEXT = re.compile(r"[A-Za-z0-9+/_.:=-]{60,}")


class StandIns:
    """Where a provider lacks the reviewer, the reviewed thread's model answers, as with no such record."""

    def __init__(self) -> None:
        self.lacking: set[str] = set()
        self._models: dict[str, str] = {}

    def saw(self, thread: str, model: str | None) -> None:
        if model and model != REVIEWER:
            self._models.pop(thread, None)
            self._models[thread] = model
            if len(self._models) > _THREADS_REMEMBERED:
                del self._models[next(iter(self._models))]

    def model(self, threads: list[str]) -> str | None:
        known = (self._models[thread] for thread in threads if thread in self._models)
        return next(known, None) or next(reversed(self._models.values()), None)


def plain_text(part: object) -> str | None:
    """Codex labels a sub-agent's task as encrypted even where the provider that wrote it did not encrypt it."""
    text = part.get("encrypted_content") if isinstance(part, dict) else None
    return text if isinstance(text, str) and not _CIPHERTEXT.fullmatch(text) else None


def with_plain_tasks(body: Json) -> Json:
    def relabelled(item: Json) -> Json:
        if not isinstance(parts := item.get("content"), list):
            return item
        plain = [{"type": "input_text", "text": text} if (text := plain_text(p)) else p for p in parts]
        return {**item, "content": plain}

    return {**body, "input": [relabelled(item) for item in input_items(body)]}
