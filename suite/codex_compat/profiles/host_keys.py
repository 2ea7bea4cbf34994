"""What a host may claim. docs/verify-a-host.md says what each capability asks of a driver."""

HOST_CAPABILITIES: tuple[str, ...] = (
    "speed-tiers",
    "ultrafast",
    "incognito",
    "byte-guard",
    "bounded-fallback",
    "secondary-sync",
    "heartbeats",
    "isolated-turns",
    "context-engine",
    "hooks",
    "remote-app-server",
    "inspection",
)
