"""What a subject may claim. A contract that needs an unclaimed capability is unsupported."""

from codex_compat.profiles.gateway_keys import GATEWAY_CAPABILITIES
from codex_compat.profiles.host_keys import HOST_CAPABILITIES

CAPABILITIES: dict[str, tuple[str, ...]] = {"gateway": GATEWAY_CAPABILITIES, "host": HOST_CAPABILITIES}
