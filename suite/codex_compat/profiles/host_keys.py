"""What a host may claim."""

HOST_CAPABILITIES: tuple[str, ...] = ()
