"""The one interface of gateways and hosts: make the subject ready for a case, tidy up after it, and stop it."""

import asyncio
import contextlib
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from codex_compat.errors import Broken, CannotGoOn
from codex_compat.profiles.model import Target
from codex_compat.recording.calls import Call
from codex_compat.results.failures import Failure
from codex_compat.results.model import SubjectBuild
from codex_compat.sandbox.core import Sandbox
from codex_compat.subjects.build import BuildWatch, observed_build
from codex_compat.subjects.install import install_subject
from codex_compat.subjects.subject import Subject
from codex_compat_upstream.journal import Exchange

# The files of the Codex home that stories change. Each case finds them as the subject first left them.
CLIENT_FILES = ("config.toml", "auth.json", "models_cache.json")
EXIT_NOTICE_SECONDS = 0.1


class Keeper(ABC):
    """Keeps one subject running from case to case, so that no defect spills into the next."""

    def __init__(self, subject: Subject, client_sandbox: Sandbox) -> None:
        self.subject = subject
        self.build: SubjectBuild | None = None
        # What this case has done to the subject, such as a switch, for its timeline.
        self.actions: list[tuple[float, str]] = []
        self._watch: BuildWatch | None = None
        self._must_restart = False
        self._client_files: dict[Path, bytes | None] = {}

    @classmethod
    def install(cls, target: Target) -> Path | None:
        """The folder that ${install} stands for. This happens outside the sandbox."""
        return install_subject(target)

    @abstractmethod
    def surroundings(self) -> contextlib.AbstractAsyncContextManager[None]:
        """What stands around the subject for as long as it lives."""

    async def prepare(self) -> None:
        """Make the subject ready for one case: running, on the official provider, with nothing pending."""
        self._reset_providers()
        self._restore_client_files()
        if await self._can_be_reused():
            self._restore_client_files()
        else:
            await self.start_afresh()
        self._reset_providers()
        self.subject.output.begin_case()
        self.actions = []

    @abstractmethod
    async def after_case(self, error: BaseException | None, exchanges: Sequence[Exchange]) -> None:
        """Called once the case has been judged."""

    async def stop(self) -> None:
        await self.subject.close()

    def restart_before_next_case(self) -> None:
        self._must_restart = True

    async def hang_up(self) -> None:  # noqa: B027
        """End what a story's clients have left open."""

    def credentials(self) -> dict[str, str]:
        """The secrets that the suite made, each with the name that stands for it in reports."""
        return {self.subject.values["token"]: "control token"} | self.subject.provider_secrets()

    def refuse_upgrades(self) -> None:  # noqa: B027
        """Until the case ends, no client's WebSocket reaches the subject."""

    def note_action(self, action: str) -> None:
        self.actions.append((time.monotonic(), action))

    def calls(self) -> list[Call]:
        """What clients sent to the subject in this case."""
        return []

    def exchanges(self) -> list[Exchange]:
        """What the providers were sent in this case."""
        seen = (exchange for provider in self.subject.providers.values() for exchange in provider.journal)
        return sorted(seen, key=lambda exchange: exchange.at)

    def violations(self) -> Mapping[str, Sequence[Failure]]:
        """For each invariant that was judged step by step in this case, how it was broken."""
        return {}

    def logs(self) -> dict[str, str]:
        """Files for the evidence of this case."""
        return {"subject.log": self.subject.output.text()}

    def changed_build(self) -> CannotGoOn | None:
        return self._watch.change() if self._watch else None

    async def fault(self, error: BaseException | None) -> Broken | None:
        """A crash explains a failure better than its symptom does, and spoils a pass."""
        if not (process := self.subject.process):
            return None
        if error:
            # A client learns of a crash from its socket, a moment before the exit is reported.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), EXIT_NOTICE_SECONDS)
        if process.running:
            return None
        status = await process.wait()
        return Broken(
            f"{self.subject.profile.name} exited with status {status} during the scenario.\n"
            f"Its last output:\n{process.log.last_lines()}",
            code="subject-crashed",
            place=f"status {status}",
        )

    async def _is_fit(self) -> bool:
        """Whether a running subject can take another case."""
        return True

    async def _check_start(self) -> None:  # noqa: B027
        """Raise where a subject that has just started must not be tested."""

    async def _can_be_reused(self) -> bool:
        if self._must_restart or not self.subject.running:
            return False
        try:
            await self.subject.switch_to(self.subject.providers["official"])
            return await self._is_fit()
        except Broken:
            return False

    async def start_afresh(self) -> None:
        subject, self._must_restart = self.subject, False
        subject.current, subject.previous = subject.providers["official"], subject.providers["relay"]
        await subject.start_afresh()
        await self._check_start()
        if self.build is None:
            self.build = await observed_build(subject)
            self._watch = BuildWatch(subject)
            subject.output.note_ready()
        files = (subject.codex_home / name for name in CLIENT_FILES)
        self._client_files = {file: file.read_bytes() if file.exists() else None for file in files}

    def _reset_providers(self) -> None:
        for provider in self.subject.providers.values():
            provider.reset()

    def _restore_client_files(self) -> None:
        for file, content in self._client_files.items():
            if content is None:
                file.unlink(missing_ok=True)
            elif not file.exists() or file.read_bytes() != content:
                file.write_bytes(content)
