"""The life of one subject instance: its folders, its placeholders and its process."""

import asyncio
import contextlib
import secrets
import shutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from codex_compat.errors import Broken, HarnessError
from codex_compat.profiles import placeholders
from codex_compat.profiles.loading import restarts_to_switch
from codex_compat.profiles.model import Target
from codex_compat.profiles.steps import Restart, Step, Wait
from codex_compat.recording.encodings import encoded_forms
from codex_compat.reporting.documents import write_atomically
from codex_compat.sandbox.core import Sandbox
from codex_compat.sandbox.process import Process
from codex_compat.sandbox.variables import scrubbed_environment
from codex_compat.subjects.control import Control
from codex_compat.subjects.install import PROGRAM_FOLDERS
from codex_compat.subjects.output import SubjectOutput
from codex_compat_upstream.provider import Provider


class Subject:
    """`values` are the placeholders that come from outside. The state folder survives restarts."""

    def __init__(
        self,
        target: Target,
        sandbox: Sandbox,
        providers: Mapping[str, Provider],
        folder: Path,
        values: Mapping[str, Any],
    ) -> None:
        self.target = target
        self.profile = profile = target.profile
        self.sandbox = sandbox
        self.providers = providers
        self.current = self.previous = providers["official"]
        self.process: Process | None = None
        self.starts = 0
        # Writes a host driver's files.
        self.before_start: Callable[[], None] = lambda: None
        # Waits for what the profile's steps cannot tell.
        self.after_start: Callable[[], Awaitable[None]] | None = None
        self.state, self._home, self._temporary = (folder / name for name in ("state", "home", "tmp"))
        self.values: dict[str, Any] = {
            "port": sandbox.reserve_port(),
            "state": str(self.state),
            "home": str(self._home),
            "profile_dir": str(target.file.parent),
            "version": profile.version or "",
            "token": f"synthetic-token-{secrets.token_hex(16)}",
            **values,
        }
        self._default_client_key = f"sk-synthetic-client-{secrets.token_hex(12)}"
        self.codex_home = self.state / self.fill(profile.codex_home)
        if not self.codex_home.resolve().is_relative_to(folder.resolve()):
            raise HarnessError(
                "`codex_home` must lie inside ${state} or ${home}; contracts rewrite its files."
            )
        self.values["codex_home"] = str(self.codex_home)
        self._set_up = False
        self._make_folders()
        self._control = Control(self)
        self.output = SubjectOutput(
            {form: name for secret, name in self.provider_secrets().items() for form in encoded_forms(secret)}
        )

    def provider_secrets(self) -> dict[str, str]:
        named: dict[str, str] = {}
        for name, provider in self.providers.items():
            named |= {account.key: f"key of {name}" for account in provider.accounts}
            if provider.login:
                # All of a login's tokens differ only in their signature.
                named[provider.login.access_token.rpartition(".")[0]] = f"login of {name}"
        return named

    def _make_folders(self) -> None:
        for made in (self.state, self._home, self._temporary, self.codex_home):
            made.mkdir(parents=True, exist_ok=True)

    def look_up(self, name: str, provider: Provider | None = None) -> Any:
        """`provider` stands in for the current one."""
        provider = provider or self.current
        options = self.profile.provider_options(provider.name)
        role, dot, field = name.partition(".")
        if dot and role in placeholders.ROLES:
            chosen = {"provider": provider, "previous": self.previous, **self.providers}[role]
            if field == "port":
                return urlsplit(chosen.origin).port
            if field == "protocol":
                return chosen.protocol.name
            if field in placeholders.PROVIDER_FIELDS:
                return getattr(chosen, field)
            name = f"{chosen.name}.{field}"
        elif dot and role == "port" and name not in self.values:
            self.values[name] = self.sandbox.reserve_port()
        elif dot and role == "env":
            return placeholders.caller_variable(name)
        if name in self.values:
            return self.values[name]
        own_key = provider.key if self.profile.auth == "passthrough" else self._default_client_key
        derived = {
            "base_url": (options.base_url or self.profile.base_url).rstrip("/"),
            "model": options.model or self.profile.model,
            "client_key": self.profile.client_key or own_key,
        }
        if name not in derived:
            raise HarnessError(f"The profile uses ${{{name}}} before anything has given it a value.")
        return self.fill(derived[name], provider)

    def fill(self, text: str, provider: Provider | None = None) -> str:
        return placeholders.fill_text(text, lambda name: self.look_up(name, provider))

    @property
    def port(self) -> int:
        """The port of the base URL, or ${port} for a subject that has none."""
        if not (url := str(self.look_up("base_url"))):
            return int(self.values["port"])
        with contextlib.suppress(ValueError):
            parts = urlsplit(url)
            if parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost") and parts.port:
                return parts.port
        raise HarnessError(f"The base URL must start with http://127.0.0.1:PORT, but is '{url}'.")

    @property
    def cwd(self) -> Path:
        return self.target.file.parent / self.fill(self.profile.cwd)

    def environment(self) -> dict[str, str]:
        programs = [str(self.target.file.parent / self.fill(folder)) for folder in self.profile.path]
        if install := self.values.get("install"):
            programs += [f"{install}/{folder}" for folder in PROGRAM_FOLDERS]
        environment = scrubbed_environment(self._home, self._temporary, programs)
        environment["CODEX_HOME"] = str(self.codex_home)
        if ca_file := self.values.get("ca_file"):
            environment |= dict.fromkeys(
                ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"), ca_file
            )
        return environment | {name: self.fill(value) for name, value in self.profile.env.items()}

    def command(self, argv: Sequence[str], provider: Provider | None = None) -> list[str]:
        """The command with its placeholders filled and its program found."""
        program, *arguments = (self.fill(part, provider) for part in argv)
        wanted = str(self.cwd / program) if "/" in program else program
        found = shutil.which(wanted, path=self.environment()["PATH"])
        if found is None:
            raise HarnessError(f"The profile's program '{wanted}' was not found, or is not executable.")
        return [str(Path(found).absolute()), *arguments]

    def write(self, path: str, text: str) -> None:
        file = self.state / path
        if not file.resolve().is_relative_to(self.state.parent.resolve()):
            raise HarnessError(f"The profile writes '{path}', which is outside ${{state}} and ${{home}}.")
        file.parent.mkdir(parents=True, exist_ok=True)
        # A subject that watches the file must never read half of it.
        write_atomically(file, text.encode())

    def identity(self) -> tuple[str | None, str | None]:
        """The SHA-256 and the version that the subject's packaging states, if it does."""
        return None, None

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.running

    async def start_afresh(self) -> None:
        """Start with empty folders, and run the set-up steps."""
        await self.stop(grace=0)
        await self._forget_state()
        self._make_folders()
        await self.start()

    async def _forget_state(self) -> None:
        shutil.rmtree(self.state.parent, ignore_errors=True)
        self._set_up = False

    async def start(self) -> None:
        profile = self.profile
        await self.stop(grace=0)
        for path, text in profile.files.items():
            self.write(self.fill(path), self.fill(text))
        self.before_start()
        self.process = await self._launch()
        self.starts += 1
        self.output.follow(self.process.log)
        self._control.attend(self.process)
        if profile.stdin is not None:
            self.process.stdin.write(self.fill(profile.stdin).encode())
            self.process.stdin.write_eof()
        await self._await_ready(self.process)
        if self.after_start:
            await self.after_start()

    async def _launch(self) -> Process:
        command, capture = self.command(self.profile.command), self.profile.rpc is not None
        return await self.sandbox.spawn(command, env=self.environment(), cwd=self.cwd, capture=capture)

    async def _prepare(self) -> None:
        profile, perform = self.profile, self._control.perform
        # A subject under RPC may open its listener only when a later step tells it to.
        ready = profile.ready or ([] if profile.rpc else [Wait(port=str(self.port))])
        await perform(ready, profile.start_seconds, patient=True)
        if not self._set_up:
            await perform(profile.setup, profile.start_seconds)
            self._set_up = True
        await perform(profile.started, profile.start_seconds)
        if not restarts_to_switch(profile):
            await perform(profile.switch, profile.start_seconds, at_start=True)
        if profile.base_url:
            await perform([Wait(port=str(self.port))], profile.start_seconds)

    async def _await_ready(self, process: Process) -> None:
        preparing, exiting = asyncio.ensure_future(self._prepare()), asyncio.ensure_future(process.wait())
        try:
            await asyncio.wait([preparing, exiting], return_when=asyncio.FIRST_COMPLETED)
            if preparing.done() and preparing.exception():
                # A step can fail on the subject's exit a moment before that is known.
                await asyncio.wait([exiting], timeout=0.2)
            if not process.running:
                cause = f"exited with status {await exiting} before it was ready."
            elif isinstance(failure := preparing.exception(), Broken):
                cause = f"never got ready. {failure}"
            else:
                return preparing.result()
        finally:
            preparing.cancel()
            exiting.cancel()
            await asyncio.gather(preparing, exiting, return_exceptions=True)
        await self.stop(grace=0)
        raise HarnessError(f"{self.profile.name} {cause}\nIts last output:\n{process.log.last_lines()}")

    async def stop(self, grace: float = 5) -> None:
        """A grace of 0 kills the subject outright."""
        if process := self.process:
            await process.stop(grace, by_eof=self.profile.stop == "eof")
            self.process = None

    async def restart(self, grace: float = 5) -> None:
        await self.stop(grace)
        await self.start()

    async def switch_to(self, provider: Provider) -> None:
        if provider is not self.current:
            self.previous, self.current = self.current, provider
            await self.perform(self.profile.switch or [Restart()])

    async def perform(self, steps: Sequence[Step], **values: Any) -> Any:
        """Run steps with further placeholders, and return the last reply. A step that fails is `Broken`."""
        self.values.update(values)
        return await self._control.perform(steps, self.profile.deadline_seconds)

    async def call(self, method: str, params: Any) -> Any:
        """One request under the profile's [rpc], with no deadline and no placeholders. A refusal is `Broken`."""
        return await self._control.call(method, params)

    async def close(self) -> None:
        await self._tear_down()
        # Its files are scratch, so only a subject that expects an orderly end is waited for.
        await self.stop(grace=5 if self.profile.stop == "eof" else 0)

    async def _tear_down(self) -> None:
        with contextlib.suppress(Broken, HarnessError):
            if self.running:
                await self.perform(self.profile.teardown)
