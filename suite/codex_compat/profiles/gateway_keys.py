"""What a gateway may claim, and the keys that say where its catalog, window picker and trace are."""

from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import force_setattr

from codex_compat.profiles.section import Section
from codex_compat.profiles.steps import Step

# `catalog` claims all of these. Real gateways often have only some.
CATALOG_PARTS = ("basic-catalog", "client-records", "service-limits")
GATEWAY_CAPABILITIES = (
    *("websocket", "zstd", "compact-endpoint", "hot-switch", "login", "accounts"),
    *("catalog", *CATALOG_PARTS, "models-dev", "client-config", "window-picker", "restore", "trace"),
)
# Placeholders that contracts give to the steps in these keys.
STEP_INPUTS: tuple[str, ...] = ("window", "record")

# A JSON Pointer, in which a `*` stands for every member.
Pointer = Annotated[str, Meta(pattern=r"^(/|$)")]
# Contracts write files of these sizes.
Size = Annotated[int, Meta(ge=2**20, le=2**30)]


class CatalogKeys(Section, frozen=True, kw_only=True):
    # Without a file, the catalog is what `/models` gives Codex. Relative paths start at ${state}.
    file: str | None = None
    models_dev_file: str | None = None
    # Makes the gateway read its inputs again.
    refresh: list[Step] = []


class WindowKeys(Section, frozen=True, kw_only=True):
    # The reply of `show` holds the number that the picker's default entry stands for, at `default`.
    show: list[Step] = []
    default: Pointer = ""
    choose_default: list[Step] = []
    choose: list[Step] = []


class TraceKeys(Section, frozen=True, kw_only=True):
    on: list[Step] = []
    # Entries come from the reply of `index`, or from the JSON or JSON Lines files that match a glob.
    index: list[Step] = []
    files: str | None = None
    entries: Pointer = ""
    # Where an entry is only a summary, `detail` fetches it, with the value at `id` as ${record}.
    id: Pointer = "/id"
    detail: list[Step] = []
    records: Pointer = ""
    client_request: Pointer = "/request/body"
    upstream_request: Pointer = "/upstream/body"
    provider: Pointer = "/provider"
    # The text by which the value at `provider` names one.
    provider_text: str = "${provider.name}"


class RestoreKeys(Section, frozen=True, kw_only=True):
    history_bytes: Size = 64 * 2**20
    context_bytes: Annotated[int, Meta(ge=2**16, le=32 * 2**20)] = 8 * 2**20


class GatewayKeys(Section, frozen=True, kw_only=True):
    capabilities: list[str] = []
    # Makes the gateway point Codex's config.toml at itself, unless it does so when it starts.
    connect: list[Step] = []
    catalog: CatalogKeys = field(default_factory=CatalogKeys)
    window: WindowKeys = field(default_factory=WindowKeys)
    trace: TraceKeys = field(default_factory=TraceKeys)
    restore: RestoreKeys = field(default_factory=RestoreKeys)

    def __post_init__(self) -> None:
        if "catalog" in self.capabilities:
            force_setattr(self, "capabilities", list(dict.fromkeys([*self.capabilities, *CATALOG_PARTS])))

    def check_gateway_keys(self) -> None:
        """Raises ValueError where a claimed capability lacks a key that it needs."""
        window, trace = self.window, self.trace
        needs = {
            "models-dev": (self.catalog.models_dev_file, "`models_dev_file` in [catalog]"),
            "window-picker": (
                window.show and window.choose and window.choose_default,
                "`show`, `choose` and `choose_default` in [window]",
            ),
            "trace": (bool(trace.index) != bool(trace.files), "either `index` or `files` in [trace]"),
        }
        for capability, (present, keys) in needs.items():
            if capability in self.capabilities and not present:
                raise ValueError(f"'{capability}' is claimed, so the profile needs {keys}")
