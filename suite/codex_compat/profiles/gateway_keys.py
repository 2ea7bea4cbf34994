"""What a gateway may claim, and the keys that say where its catalog, window and trace are."""

from codex_compat.profiles.section import Section

GATEWAY_CAPABILITIES = (
    *("websocket", "zstd", "compact-endpoint", "hot-switch"),
    *("catalog", "client-config", "restore", "trace"),
)
# Placeholders that contracts give to the steps in these keys.
STEP_INPUTS: tuple[str, ...] = ()


class GatewayKeys(Section, frozen=True, kw_only=True):
    capabilities: list[str] = []

    def check_gateway_keys(self) -> None:
        """Raises ValueError where a claimed capability lacks a key that it needs."""
