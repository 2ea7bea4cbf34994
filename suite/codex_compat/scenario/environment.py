"""What one process keeps for all its cases: two sandboxes, the providers, Codex and one subject."""

import asyncio
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from codex_compat.cache import cache_folder
from codex_compat.codex_binary import find_codex
from codex_compat.errors import Broken, CannotGoOn, HarnessError
from codex_compat.gateways.attached import AttachedSubject
from codex_compat.gateways.keeper import GatewayKeeper
from codex_compat.packages import package_folder
from codex_compat.profiles.loading import load_target
from codex_compat.profiles.model import Profile, Target
from codex_compat.profiles.placeholders import caller_secrets
from codex_compat.sandbox.backends import backend_named
from codex_compat.sandbox.core import Sandbox, open_machine, open_sandbox
from codex_compat.sandbox.variables import scrubbed_environment
from codex_compat.scenario.options import RunOptions
from codex_compat.scenario.providers import Serve, ServedProviders, serve_providers
from codex_compat.scenario.secret_keeper import SecretKeeper
from codex_compat.subjects.keeper import Keeper
from codex_compat.subjects.subject import Subject
from codex_compat_upstream import DEFAULT_MODEL
from codex_compat_upstream.server import serving

# The client's sandbox also mirrors the subject's ports, so its own are kept apart from them.
CLIENT_FIRST_PORT = 25000


@dataclass(frozen=True)
class RealProviders:
    """How `live` puts real providers in the place of the synthetic ones."""

    serve: Serve
    model: str
    # The user's credentials, each with the name that stands for it in reports.
    secrets: Mapping[str, str]


@dataclass
class Environment:
    """The subject and its clients have a sandbox each."""

    options: RunOptions
    scratch: Path
    codex: Path
    codex_version: str
    client_sandbox: Sandbox
    providers: ServedProviders
    keeper: Keeper
    real_providers: RealProviders | None = None
    # The violations of invariants for which some case's evidence has been kept.
    evidenced: set[object] = field(default_factory=set, init=False)
    codex_starting: asyncio.Lock = field(default_factory=asyncio.Lock)
    _pooled: bool = field(default=False, init=False)
    _failure: CannotGoOn | None = field(default=None, init=False)

    @property
    def subject(self) -> Subject:
        return self.keeper.subject

    @property
    def profile(self) -> Profile:
        return self.subject.profile

    async def prepare(self, *, pooled: bool = False) -> None:
        """Make the subject ready for one case. A subject that could not start is not tried again.

        A gateway remembers which accounts are spent, so a `pooled` case and the one after it get a fresh one.
        """
        if pooled or self._pooled:
            self.providers.keep_seals_apart(pooled)
            self.keeper.restart_before_next_case()
        self._pooled = pooled
        if self._failure is None:
            try:
                return await self.keeper.prepare()
            except (HarnessError, Broken, OSError) as error:
                self._failure = CannotGoOn(self.secrets.redactor().text(str(error)))
        raise self._failure from None

    @cached_property
    def secrets(self) -> SecretKeeper:
        named = {secret: f"${{{name}}}" for secret, name in caller_secrets(self.profile).items()}
        return SecretKeeper(
            self.subject, named | dict(self.real_providers.secrets if self.real_providers else {})
        )


def keeper_class(profile: Profile) -> type[Keeper]:
    if profile.kind == "host":
        from codex_compat.hosts.keeper import HostKeeper

        return HostKeeper
    return GatewayKeeper


@asynccontextmanager
async def open_environment(
    options: RunOptions, target: Target | None = None, real_providers: RealProviders | None = None
) -> AsyncIterator[Environment]:
    """`target` stands in for the one that the options name."""
    async with AsyncExitStack() as resources:
        try:
            target = target or load_target(options.target, options.variant)
            environment = await _open(options, target, real_providers, resources)
        except (HarnessError, OSError) as error:
            raise CannotGoOn(str(error)) from None
        yield environment


async def _open(
    options: RunOptions, target: Target, real: RealProviders | None, resources: AsyncExitStack
) -> Environment:
    profile, codex, enter = target.profile, find_codex(options.codex), resources.enter_async_context
    scratch = Path(tempfile.mkdtemp(prefix="codex-compat-", dir=options.scratch)).resolve()
    resources.callback(shutil.rmtree, scratch, ignore_errors=True)
    # A variable that is not set is refused before anything is installed.
    caller_secrets(profile)
    install = keeper_class(profile).install(target)

    backend = backend_named(profile.isolation(options.isolation))
    shown = [codex.path.parent.parent, codex.path.parent, target.file.parent, cache_folder()]
    subject_side = await enter(
        open_sandbox(backend, scratch, "subject", shown=shown, private_tmp=profile.private_tmp)
        if profile.subject_isolated
        else open_machine(scratch)
    )
    client_side = await enter(
        open_sandbox(backend, scratch, "client", first_port=CLIENT_FIRST_PORT, shown=shown)
    )
    version = codex.version or await _ask_version(codex.path, client_side, scratch)
    serve, model = (real.serve, real.model) if real else (serving, DEFAULT_MODEL)
    providers = await enter(serve_providers(profile, subject_side, client_side, scratch, serve, model))

    values = {
        "python": sys.executable,
        "codex": codex.path,
        "codex_version": version,
        "reference": package_folder("codex_compat_reference"),
        "ca_file": providers.ca_file,
        "install": install,
        **providers.placeholders,
    }
    given = {name: str(value) for name, value in values.items() if value}
    subject = _subject_class(profile)(target, subject_side, providers.by_name, scratch / "subject", given)
    if profile.claims("login") and profile.auth == "gateway" and not profile.client_key:
        providers.accept_as_login(subject.look_up("client_key"))
    keeper = keeper_class(profile)(subject, client_side)
    await enter(keeper.surroundings())
    resources.push_async_callback(keeper.stop)
    return Environment(options, scratch, codex.path, version, client_side, providers, keeper, real)


def _subject_class(profile: Profile) -> type[Subject]:
    if profile.image:
        from codex_compat.subjects.image import ImageSubject

        return ImageSubject
    return AttachedSubject if profile.attach else Subject


async def _ask_version(codex: Path, sandbox: Sandbox, scratch: Path) -> str:
    environment = scrubbed_environment(scratch, scratch)
    status, out, err = await sandbox.run([str(codex), "--version"], env=environment, cwd=scratch)
    if status or not out.startswith("codex"):
        raise HarnessError(f"{codex} does not answer --version as Codex does: {(out or err)[:300]}")
    return out.split()[-1]
