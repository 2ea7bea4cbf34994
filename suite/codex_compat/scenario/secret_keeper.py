"""Learning a subject's secrets over a run, so that one seen anywhere is hidden everywhere from then on."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, islice
from pathlib import Path

from codex_compat.recording.calls import Call
from codex_compat.scenario import own_secrets
from codex_compat.scenario.redaction import Redactor
from codex_compat.subjects.subject import Subject
from codex_compat_upstream.journal import Exchange

# Random values that a subject makes for each request look like secrets, and must not pile up.
MAX_REMEMBERED = 500
# Beyond these, a project's files are data, such as fixtures. Those with the fewest secrets come first.
MAX_STORED = 300
MAX_SETTINGS_TEXT = 2**19


class SecretKeeper:
    """`users_secrets` are those known from the start, each with the name that stands for it in reports."""

    def __init__(self, subject: Subject, users_secrets: Mapping[str, str]) -> None:
        self._users_secrets = dict(users_secrets)
        self._subject = subject
        self._remembered: dict[str, None] = {}
        self._read_lines: set[int] = set()

    def redactor(
        self,
        credentials: Mapping[str, str] = {},
        calls: Sequence[Call] = (),
        exchanges: Sequence[Exchange] = (),
    ) -> Redactor:
        """`calls` are the client's to the subject, and `exchanges` the subject's with the providers."""
        credentials = self._users_secrets | dict(credentials)
        found = {*self._in_traffic(calls, exchanges), *self._in_new_output()} - self._given_names
        if found:
            given = _given(calls, exchanges)
            if self._subject.profile.kind == "host":
                # Codex made these ids, and a host's evidence cannot be followed without them.
                given += json.dumps([(it.thread, it.body.get("client_metadata")) for it in exchanges])
            found = {it for it in found if json.dumps(it)[1:-1] not in given}
        suspected = {*found, *self._remembered, *self._stored}
        # The earliest stay: a real secret shows at the start or in the first requests.
        self._remembered |= dict.fromkeys(sorted(found)[: MAX_REMEMBERED - len(self._remembered)])
        # A known credential keeps its name, also inside a longer suspect such as `key=KEY`.
        keys = [secret for secret in credentials if len(secret) >= 16]
        return Redactor(
            credentials, (it for it in suspected if not any(key in it or it in key for key in keys))
        )

    @cached_property
    def _settings(self) -> list[tuple[str, set[str]]]:
        """The text of each file that the subject may load, with the secrets in it."""
        subject = self._subject
        folder, profile = subject.target.file.parent, subject.profile
        if subject.target.built_in:
            return []
        places = [folder] if profile.cwd.startswith("${") else [*dict.fromkeys([folder, subject.cwd])]
        words = [*profile.command, *profile.env.values()]
        paths = (re.sub(r"^-[\w-]+=", "", word).replace("${profile_dir}", str(folder)) for word in words)
        named = (places[-1] / path for path in paths if own_secrets.holds_settings(path))
        files = {*own_secrets.settings_files(places), *named, *(above / ".env" for above in folder.parents)}
        texts = {file: own_secrets.read_settings(file) for file in files}
        smallest = sorted(texts.items(), key=lambda pair: (len(pair[1]), pair[0]))
        totals = accumulate(len(text) for _, text in smallest)
        return [
            ("" if file == subject.target.file else text, set(own_secrets.in_settings(file, text)))
            for (file, text), total in zip(smallest, totals, strict=True)
            if total <= MAX_SETTINGS_TEXT
        ]

    @cached_property
    def _settings_text(self) -> str:
        return "\n".join(text for text, _ in self._settings)

    @cached_property
    def _stored(self) -> set[str]:
        by_file = sorted((sorted(secrets) for _, secrets in self._settings), key=len)
        found = (secret for secrets in by_file for secret in secrets if "${" not in secret)
        return set(islice(found, MAX_STORED)) - self._given_names

    @cached_property
    def _given_names(self) -> set[str]:
        profile = self._subject.profile
        models = (profile.provider_options(name).model or "" for name in self._subject.providers)
        installed = Path(self._subject.values.get("install") or "")
        places = (*self._subject.state.parts, *self._subject.target.file.parts, *installed.parts)
        return {profile.name, profile.model, *models, *self._subject.providers, *places}

    def _in_new_output(self) -> Iterator[str]:
        process = self._subject.process
        for line in {
            *self._subject.output.text().split("\n"),
            *(process.log.text() if process else "").split("\n"),
        }:
            if hash(line) not in self._read_lines:
                self._read_lines.add(hash(line))
                yield from own_secrets.in_output(line)

    def _in_traffic(self, calls: Sequence[Call], exchanges: Sequence[Exchange]) -> Iterator[str]:
        settings = self._settings_text
        for exchange in exchanges:
            yield from own_secrets.in_headers(exchange.headers, settings)
            yield from own_secrets.in_query(exchange.query, settings)
            yield from own_secrets.in_output(exchange.path)
        for call in calls:
            yield from own_secrets.in_headers(call.answer_headers, settings)
            yield from own_secrets.in_output(call.text) if call.status != 200 else ()
        events = [event for call in calls for event in call.events if not event["type"].endswith(".delta")]
        added = own_secrets.fields([events, [exchange.body for exchange in exchanges]])
        added -= own_secrets.fields(
            [[call.body for call in calls], [exchange.output for exchange in exchanges]]
        )
        for name, value in added:
            yield from own_secrets.in_field(name, value, settings)


def _given(calls: Sequence[Call], exchanges: Sequence[Exchange]) -> str:
    """All that the clients and providers gave the subject, as JSON."""
    asked = [(call.path, call.headers, call.body) for call in calls]
    answered = [(it.response_id, it.output, it.rejection and it.rejection.error) for it in exchanges]
    return json.dumps([asked, answered], default=str)
