"""What a profile can say. docs/profiles.md explains each key."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from codex_compat.profiles.gateway_keys import GatewayKeys
from codex_compat.profiles.section import Section
from codex_compat.profiles.steps import Step
from codex_compat_upstream import DEFAULT_MODEL

PROVIDER_NAMES = ("official", "relay")
# Codex compacts remotely only under these provider names. Under any other it asks the model for a summary.
REMOTE_COMPACTION_NAMES = ("OpenAI", "Azure")

Seconds = Annotated[float, Meta(gt=0, le=3600)]
Protocol = Literal["responses", "chat", "anthropic"]
Port = Annotated[int, Meta(ge=1, le=65535)]


class Install(Section, frozen=True, kw_only=True):
    """Packages to put into ${install} on first use. Their programs come first on PATH."""

    pip: list[str] = []
    python: str | None = None
    # Pins the pip packages' dependencies, if the file exists.
    constraints: str | None = None
    npm: list[str] = []
    deb: list[str] = []


class ProviderOptions(Section, frozen=True, kw_only=True):
    """How one synthetic provider presents itself, and what a client asks for while it is current."""

    protocol: Protocol | None = None
    dialect: str | None = None
    tls: bool = False
    # Host names that lead to this provider's port 443 inside the sandbox.
    hosts: list[Annotated[str, Meta(pattern=r"^[A-Za-z0-9.-]+$")]] = []
    model: str | None = None
    base_url: str | None = None
    headers: dict[str, str] = {}


class Providers(Section, frozen=True, kw_only=True):
    official: ProviderOptions = field(default_factory=ProviderOptions)
    relay: ProviderOptions = field(default_factory=ProviderOptions)


class RpcFields(Section, frozen=True, kw_only=True):
    """The field names of line-JSON RPC on stdio."""

    id: str = "id"
    method: str = "method"
    params: str = "params"
    result: str = "result"
    error: str = "error"
    # A field that must be true in a successful reply.
    ok: str | None = None
    # Fields to send with every request, such as jsonrpc = "2.0".
    extra: dict[str, Any] = {}


class Attach(Section, frozen=True, kw_only=True):
    """For a gateway that already runs on this machine: the ports at which it finds the providers."""

    official: Port
    relay: Port


class Profile(GatewayKeys, frozen=True, kw_only=True):
    name: Annotated[str, Meta(min_length=1, max_length=100)]
    kind: Literal["gateway", "host"] = "gateway"
    # Capabilities that the user's own contracts may need.
    own_capabilities: list[str] = []

    version: str | None = None
    version_command: list[str] = []
    # The file, folder or glob whose SHA-256 identifies the build, and the checkout that it came from.
    artifact: str | None = None
    source: str | None = None
    install: Install | None = None

    command: list[str] = []
    # A Docker image to run; `command` then gives its arguments.
    image: str | None = None
    # Paths in the image, each with the file or folder to show there.
    mounts: dict[str, str] = {}
    image_user: str | None = None
    attach: Attach | None = None
    env: dict[str, str] = {}
    # Folders to put first on PATH.
    path: list[str] = []
    # By default the profile's folder, or an image's own.
    cwd: str = ""
    # Written before each start; a relative path starts at ${state}.
    files: dict[str, str] = {}
    # Text to write to stdin, which is then closed.
    stdin: str | None = None
    rpc: RpcFields | None = None
    stop: Literal["signal", "eof"] = "signal"
    # An empty, writable /tmp, for a subject that ignores TMPDIR.
    private_tmp: bool = False
    codex_home: str = "${home}/.codex"

    base_url: str = ""
    model: str = DEFAULT_MODEL
    client_key: str | None = None
    auth: Literal["gateway", "passthrough"] = "gateway"
    headers: dict[str, str] = {}
    # By default "OpenAI", or "Gateway" where the official provider has another protocol than Responses.
    codex_provider_name: str | None = None
    # What both providers speak, unless their own tables say otherwise.
    protocol: Protocol = "responses"
    dialect: str | None = None
    # A bridge answers `compaction_trigger`, whichever name Codex has for it in other cases.
    remote_compaction: bool = False
    # Forms of a stream that the protocol does not allow, and that the gateway is to read all the same.
    stream_quirks: list[str] = []
    providers: Providers = field(default_factory=Providers)

    ready: list[Step] = []
    setup: list[Step] = []
    started: list[Step] = []
    switch: list[Step] = []
    teardown: list[Step] = []

    start_seconds: Seconds = 60
    deadline_seconds: Seconds = 15
    parallel: bool = True

    driver: str | None = None
    driver_options: dict[str, Any] = {}
    # The most characters of saved history that a host gives to a fresh thread.
    projection_characters: Annotated[int, Meta(ge=1000, le=2**20)] | None = None
    # Each is a table of keys that `--variant NAME` lays over the rest.
    variants: dict[str, dict[str, Any]] = {}

    @property
    def subject_isolated(self) -> bool:
        return self.attach is None

    def claims(self, capability: str) -> bool:
        return capability in self.capabilities + self.own_capabilities

    def isolation(self, chosen: str) -> str:
        """The back end that a run really uses: an image can join only a container's network."""
        return "docker" if self.image else chosen

    def provider_options(self, name: str) -> ProviderOptions:
        options: ProviderOptions = getattr(self.providers, name)
        return options

    def protocol_of(self, name: str) -> Protocol:
        return self.provider_options(name).protocol or self.protocol

    def dialect_of(self, name: str) -> str | None:
        """None for the protocol's default."""
        shared = self.dialect if self.protocol_of(name) == self.protocol else None
        return self.provider_options(name).dialect or shared

    @property
    def bridged_provider(self) -> str | None:
        """The first provider for which the gateway must translate."""
        return next((name for name in PROVIDER_NAMES if self.protocol_of(name) != "responses"), None)

    @property
    def name_in_codex(self) -> str:
        """A bridge owes no remote compaction unless it declares one."""
        return self.codex_provider_name or ("Gateway" if self.bridged_provider == "official" else "OpenAI")

    @property
    def declares_remote_compaction(self) -> bool:
        return self.remote_compaction or self.codex_provider_name in REMOTE_COMPACTION_NAMES


class Target(Struct, frozen=True):
    """A profile, and where it came from."""

    profile: Profile
    file: Path
    sha256: str
    variant: str | None
    built_in: bool
