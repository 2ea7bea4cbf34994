"""What one pytest process keeps for all its scenarios: sandboxes, providers and one subject."""

import shutil
import socket
import ssl
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codex_compat.cache import cache_folder
from codex_compat.clients.base import Route
from codex_compat.codex_binary import find_codex
from codex_compat.errors import Broken, HarnessError
from codex_compat.gateways.attached import AttachedSubject
from codex_compat.gateways.probe import answers_a_turn
from codex_compat.packages import package_folder
from codex_compat.profiles.loading import load_target
from codex_compat.profiles.model import PROVIDER_NAMES, Profile
from codex_compat.profiles.placeholders import caller_secrets
from codex_compat.recording.recorder import Recorder
from codex_compat.results.model import SubjectBuild
from codex_compat.sandbox.backends import backend_named
from codex_compat.sandbox.core import Sandbox, open_machine, open_sandbox
from codex_compat.scenario.options import RunOptions
from codex_compat.scenario.redaction import Redactor
from codex_compat.subjects.build import observed_build
from codex_compat.subjects.install import install_subject
from codex_compat.subjects.subject import Subject, scrubbed_environment
from codex_compat_upstream import DEFAULT_MODEL
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.server import serving

if TYPE_CHECKING:
    from codex_compat.hosts.rig import Rig

# The files of the Codex home that scenarios change. Each scenario finds them as the subject first left them.
CLIENT_FILES = ("config.toml", "auth.json", "models_cache.json")
# The client's sandbox also mirrors the subject's ports, so its own are kept apart from them.
CLIENT_FIRST_PORT = 25000


class CannotGoOn(HarnessError):
    """No further scenario can be judged."""


class Bench:
    """The subject and its clients have a sandbox each, so only the relay joins them."""

    subject: Subject
    subject_sandbox: Sandbox
    client_sandbox: Sandbox
    recorder: Recorder
    rig: "Rig"
    codex_version: str

    def __init__(self, options: RunOptions, scratch: Path, resources: AsyncExitStack) -> None:
        self.options = options
        self.scratch = scratch
        # Whatever else must live as long as the bench is entered here.
        self.resources = resources
        self.target = load_target(options.target, options.variant)
        self.profile = self.target.profile
        self.codex = find_codex(options.codex)
        self.providers = {
            name: Provider(
                name, f"sk-synthetic-{name}-7c1e5a90d2b4", dialect=self.profile.provider_options(name).dialect
            )
            for name in PROVIDER_NAMES
        }
        self.direct_routes: dict[str, Route] = {}
        self.build: SubjectBuild | None = None
        self.must_restart = False
        # After an error a gateway may rest a provider, which must not count against the next scenario.
        self.may_be_upset = False
        self._client_files: dict[Path, bytes | None] = {}
        self._failure: CannotGoOn | None = None

    async def open(self) -> None:
        caller_secrets(self.profile)
        install = install_subject(self.target)
        backend = backend_named(self.profile.isolation(self.options.isolation))
        enter = self.resources.enter_async_context
        shown = [self.codex.path.parent.parent, self.codex.path.parent, self.target.file.parent]
        shown += [cache_folder()]
        self.subject_sandbox = await enter(
            open_sandbox(backend, self.scratch, "subject", shown=shown, private_tmp=self.profile.private_tmp)
            if self.profile.subject_isolated
            else open_machine(self.scratch)
        )
        self.client_sandbox = await enter(
            open_sandbox(backend, self.scratch, "client", first_port=CLIENT_FIRST_PORT, shown=shown)
        )
        self.codex_version = self.codex.version or await self._ask_codex_version()
        values = {
            "python": sys.executable,
            "codex": str(self.codex.path),
            "codex_version": self.codex_version,
        }
        values["reference"] = str(package_folder("codex_compat_reference"))
        values |= await self._serve_providers()
        if install:
            values["install"] = str(install)
        self.recorder = Recorder(self.client_sandbox, self.subject_sandbox)
        self.resources.push_async_callback(self.recorder.close)
        self.subject = _subject_class(self.profile)(
            self.target, self.subject_sandbox, self.providers, self.scratch / "subject", values
        )
        if self.profile.kind == "host":
            from codex_compat.hosts.rig import open_rig

            self.rig = await enter(open_rig(self.subject, self.codex.path))
        self.resources.push_async_callback(self.subject.close)

    def serve(
        self, provider: Provider, listener: socket.socket, tls: ssl.SSLContext | None = None
    ) -> AbstractAsyncContextManager[None]:
        """`live` puts a forwarder to a real provider here instead."""
        return serving(provider, listener, tls)

    async def _serve_providers(self) -> dict[str, Any]:
        enter, inside, authority = self.resources.enter_async_context, self.subject_sandbox, None
        for number, provider in enumerate(self.providers.values(), 2):
            options, tls = self.profile.provider_options(provider.name), None
            if options.tls or options.hosts:
                from codex_compat_upstream.tls import ThrowawayAuthority

                authority = authority or ThrowawayAuthority(self.scratch / "throwaway-ca.pem")
                tls = authority.server_context(*options.hosts)
            await enter(self.serve(provider, self._listener_for(provider), tls if options.tls else None))
            if options.hosts:
                await enter(self.serve(provider, inside.listen(443, f"127.0.0.{number}"), tls))
                for host in options.hosts:
                    inside.map_host(host, f"127.0.0.{number}")
            port = self.client_sandbox.reserve_port()
            await enter(self.serve(provider, self.client_sandbox.listen(port)))
            url = f"http://127.0.0.1:{port}{provider.path}"
            self.direct_routes[provider.name] = Route(url, provider.key, DEFAULT_MODEL)
        return {"ca_file": str(authority.certificate_file)} if authority else {}

    def _listener_for(self, provider: Provider) -> socket.socket:
        attach, inside = self.profile.attach, self.subject_sandbox
        port: int = getattr(attach, provider.name) if attach else inside.reserve_port()
        try:
            return inside.listen(port)
        except OSError as error:
            raise HarnessError(
                f"The {provider.name} provider cannot listen on port {port}: {error.strerror}. "
                "Only one run, with one worker, can attach to a gateway at a time."
            ) from None

    async def _ask_codex_version(self) -> str:
        environment = scrubbed_environment(self.scratch, self.scratch)
        command = [str(self.codex.path), "--version"]
        status, out, err = await self.client_sandbox.run(command, env=environment, cwd=self.scratch)
        if status or not out.startswith("codex"):
            raise HarnessError(
                f"{self.codex.path} does not answer --version as Codex does: {(out or err)[:300]}"
            )
        return out.split()[-1]

    async def lease(self) -> None:
        """Make the subject ready for one scenario: running, on the official provider, with nothing pending."""
        if self._failure:
            raise self._failure
        try:
            await self._restore_subject()
        except (HarnessError, Broken, OSError) as error:
            self._failure = CannotGoOn(self.without_caller_secrets(str(error)))
            raise self._failure from None
        for provider in self.providers.values():
            provider.reset()
        self.recorder.forget()
        self.subject.mark_output()

    async def _restore_subject(self) -> None:
        subject, official = self.subject, self.providers["official"]
        for provider in self.providers.values():
            provider.reset()
        self._restore_client_files()
        if subject.running and not self.must_restart:
            try:
                await subject.switch_to(official)
                if not self.may_be_upset or await answers_a_turn(subject):
                    return self._restore_client_files()
            except Broken:
                pass
        subject.current, subject.previous, self.must_restart = official, self.providers["relay"], False
        await subject.start_afresh()
        if isinstance(subject, AttachedSubject):
            await self._check_attachment(subject)
        self.build = self.build or await observed_build(subject)
        files = (subject.codex_home / name for name in CLIENT_FILES)
        self._client_files = {file: file.read_bytes() if file.exists() else None for file in files}
        return None

    async def _check_attachment(self, subject: AttachedSubject) -> None:
        """A gateway that is still on a real provider would spend the user's money on every contract."""
        official, relay = self.providers.values()
        for provider in (relay, official) if self.profile.switch else (official,):
            await subject.switch_to(provider)
            earlier = len(official.requests + relay.requests)
            await answers_a_turn(subject)
            if len(official.requests + relay.requests) == earlier:
                raise HarnessError(
                    f"A turn meant for the {provider.name} provider reached neither synthetic one, so "
                    f"{self.profile.name} may be using a real one.\n{subject.directions()}"
                )

    def _restore_client_files(self) -> None:
        for file, content in self._client_files.items():
            if content is None:
                file.unlink(missing_ok=True)
            elif not file.exists() or file.read_bytes() != content:
                file.write_bytes(content)

    def without_caller_secrets(self, text: str) -> str:
        return Redactor(self._caller_secrets()).text(text)

    def _caller_secrets(self) -> dict[str, str]:
        return {secret: f"${{{name}}}" for secret, name in caller_secrets(self.profile).items()}

    def credentials(self) -> dict[str, str]:
        """Every secret of this run, with the name that stands for it in reports."""
        named = self._caller_secrets()
        named[self.subject.values["token"]] = "control token"
        if self.profile.kind == "gateway":
            named[self.subject.look_up("client_key")] = "client key"
        return named | {provider.key: f"key of {name}" for name, provider in self.providers.items()}


def _subject_class(profile: Profile) -> type[Subject]:
    if profile.image:
        from codex_compat.subjects.image import ImageSubject

        return ImageSubject
    return AttachedSubject if profile.attach else Subject


@asynccontextmanager
async def open_bench(options: RunOptions) -> AsyncIterator[Bench]:
    async with AsyncExitStack() as resources:
        scratch = Path(tempfile.mkdtemp(prefix="codex-compat-", dir=options.scratch)).resolve()
        resources.callback(shutil.rmtree, scratch, ignore_errors=True)
        try:
            bench = Bench(options, scratch, resources)
            await bench.open()
        except (HarnessError, OSError) as error:
            raise CannotGoOn(str(error)) from None
        yield bench
