"""Performing a profile's steps against a running subject."""

import asyncio
import contextlib
import itertools
import re
import signal
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import aiohttp
import orjson
from jsonpointer import JsonPointerException, resolve_pointer

from codex_compat.deadlines import Overdue
from codex_compat.errors import Broken, HarnessError
from codex_compat.profiles.placeholders import ROLES, fill_json
from codex_compat.profiles.steps import Http, Restart, Rpc, Run, Set, Signal, Step, Wait, Write
from codex_compat.reporting.text import clipped
from codex_compat.sandbox.json_lines import JsonLines, OutputEnded
from codex_compat.sandbox.process import Process
from codex_compat_upstream.provider import Provider

if TYPE_CHECKING:
    from codex_compat.subjects.subject import Subject

MAX_REPLY_BYTES = 256 * 2**20


def at_pointer(document: Any, pointer: str) -> Any:
    """Follow a JSON Pointer. Raises LookupError where it leads nowhere."""
    try:
        return resolve_pointer(document, pointer)
    except JsonPointerException:
        raise LookupError(pointer) from None


class Control:
    def __init__(self, subject: "Subject") -> None:
        self._subject = subject
        # A dashboard's log-in step must count for the steps after it.
        self._cookies = aiohttp.CookieJar(unsafe=True)
        self._rpc: JsonLines | None = None
        self._rpc_ids = itertools.count(1)

    def attend(self, process: Process) -> None:
        if fields := self._subject.profile.rpc:
            self._rpc = JsonLines(process, fields.id)

    async def call(self, method: str, params: Any) -> Any:
        self._process()
        fields = self._subject.profile.rpc
        assert self._rpc and fields, "The profile has no [rpc] table."
        request = {**fields.extra, fields.id: str(next(self._rpc_ids)), fields.method: method}
        try:
            reply = await self._rpc.request(request if params is None else {**request, fields.params: params})
        except OutputEnded:
            cause = f"the subject closed its output without answering {method}"
            raise Broken(cause, code="step-failed", place=method) from None
        if reply.get(fields.error) or (fields.ok and reply.get(fields.ok) is not True):
            refusal = clipped(str(reply.get(fields.error)), 600)
            raise Broken(
                f"{method} was refused: {refusal}", code="step-failed", place=method, arrived=refusal
            )
        return reply.get(fields.result)

    async def perform(
        self, steps: Sequence[Step], seconds: float, *, patient: bool = False, at_start: bool = False
    ) -> Any:
        """`patient` retries every step.

        `at_start` leaves out signals and the waits that follow them: a new process has just read its files.
        """
        subject, reply = self._subject, None
        if at_start and any(isinstance(step, Signal) for step in steps):
            return None
        log_from = subject.process.log.size if subject.process and not patient else 0
        for step in steps:
            if isinstance(step, Restart):
                await subject.restart()
                log_from = 0
                continue
            for provider in list(subject.providers.values()) if step.each_provider else [subject.current]:
                retry = patient or step.retry or isinstance(step, Wait)
                reply = await self._until_done(step, provider, seconds, log_from, retry=retry)
        return reply

    async def _until_done(
        self, step: Step, provider: Provider, seconds: float, log_from: int, *, retry: bool
    ) -> Any:
        place = f"{type(step).__name__.lower()} step"
        name = f"The profile's {place}"
        cause, pause = "no answer", 0.002
        try:
            async with asyncio.timeout(seconds):
                while True:
                    try:
                        reply = await self._attempt(step, provider, log_from)
                        self._capture(step, provider, reply)
                        return reply
                    except (ValueError, TypeError) as error:
                        raise HarnessError(f"{name} cannot be performed as written: {error!r}") from None
                    except (Broken, aiohttp.ClientError, ConnectionError) as error:
                        cause = str(error)
                        if not retry:
                            raise Broken(f"{name} failed: {cause}", code="step-failed", place=place) from None
                    # Nothing signals that a port has opened, so this is the one place that polls.
                    await asyncio.sleep(pause := min(pause * 1.1, 0.1))
        except TimeoutError:
            late = f"{name} did not succeed within {seconds:g} s: {cause}"
            raise Overdue(late, code="step-failed", place=place) from None

    async def _attempt(self, step: Step, provider: Provider, log_from: int) -> Any:
        subject = self._subject

        def fill(value: Any) -> Any:
            return fill_json(value, lambda name: subject.look_up(name, provider))

        match step:
            case Http():
                return await self._http(step, provider, fill(step.json))
            case Rpc():
                return await self.call(subject.fill(step.method, provider), fill(step.params))
            case Run():
                argv = subject.command(step.command, provider)
                environment = subject.environment()
                status, out, err = await subject.sandbox.run(argv, env=environment, cwd=subject.cwd)
                if status:
                    raise Broken(
                        f"`{' '.join(argv)}` exited with status {status}: {(err or out)[-600:].strip()}"
                    )
                return _json_or_text(out)
            case Write():
                text = subject.profile.files[step.path] if step.text is None else step.text
                subject.write(subject.fill(step.path, provider), subject.fill(text, provider))
            case Signal():
                self._process().signal(signal.Signals[step.signal])
            case Wait(log=str(pattern)):
                if not (found := re.search(pattern, self._process().log.text(log_from))):
                    raise Broken(f"no output matches '{pattern}'")
                return found.groupdict()
            case Wait(port=str(template)):
                port = subject.fill(template, provider)
                try:
                    (await subject.sandbox.connect(int(port))).close()
                except (OSError, ValueError, OverflowError):
                    raise Broken(f"nothing accepts connections on port {port}") from None
            case Set():
                for name, value in step.values.items():
                    self._define(name, provider, fill(value))
        return None

    def _capture(self, step: Step, provider: Provider, reply: Any) -> None:
        for name, pointer in step.capture.items():
            try:
                self._define(name, provider, at_pointer(reply, pointer))
            except LookupError:
                raise Broken(f"the reply has nothing at '{pointer}': {str(reply)[:300]}") from None

    def _define(self, name: str, provider: Provider, value: Any) -> None:
        role, dot, field = name.partition(".")
        if dot and role in ROLES:
            name = f"{self._subject.look_up(f'{role}.name', provider)}.{field}"
        self._subject.values[name] = value

    def _process(self) -> Process:
        if self._subject.process is None or not self._subject.running:
            raise Broken("the subject is not running")
        return self._subject.process

    async def _http(self, step: Http, provider: Provider, body: Any) -> Any:
        subject = self._subject
        url = subject.fill(step.url, provider)
        if urlsplit(url).hostname not in ("127.0.0.1", "localhost"):
            raise HarnessError(f"An http step's URL must start with http://127.0.0.1, but is '{url}'.")
        headers = {name: subject.fill(value, provider) for name, value in step.headers.items()}
        form = aiohttp.FormData() if step.files else None
        for name, text in step.files.items():
            assert form is not None
            form.add_field(name, subject.fill(text, provider).encode(), filename=name)
        # A session for each step, since a subject may have closed a pooled connection without saying so.
        async with (
            subject.sandbox.http(
                cookie_jar=self._cookies, json_serialize=lambda value: orjson.dumps(value).decode()
            ) as session,
            session.request(
                step.method, url, headers=headers, json=body, data=form, allow_redirects=False
            ) as response,
        ):
            received = bytearray()
            async for chunk in response.content.iter_any():
                received += chunk
                if len(received) > MAX_REPLY_BYTES:
                    raise Broken(f"{step.method} {url} answered with over {MAX_REPLY_BYTES} bytes")
        text = received.decode(errors="replace")
        if not 200 <= response.status < 300:
            raise Broken(f"{step.method} {url} answered {response.status}: {clipped(text, 600)}")
        return _json_or_text(text)


def _json_or_text(text: str) -> Any:
    with contextlib.suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    return text.strip()
