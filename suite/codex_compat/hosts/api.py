"""What host contracts and drivers import, beside codex_compat.api. docs/verify-a-host.md is the guide."""

from codex_compat.hosts.conversation import Conversation, filler
from codex_compat.hosts.driver import (
    DECLINE_MARKER,
    REWRITE_MARKER,
    BindingField,
    Driver,
    Engine,
    Entry,
    Hook,
    Limits,
    Outcome,
    Purpose,
    Setup,
    Speed,
    SummaryKind,
)
from codex_compat.hosts.host import Host
from codex_compat.hosts.plugin_link import function_call
from codex_compat.hosts.tap import CLOSED, COMPACTION_ITEM, Message, Tap

__all__ = [
    "CLOSED",
    "COMPACTION_ITEM",
    "DECLINE_MARKER",
    "REWRITE_MARKER",
    "BindingField",
    "Conversation",
    "Driver",
    "Engine",
    "Entry",
    "Hook",
    "Host",
    "Limits",
    "Message",
    "Outcome",
    "Purpose",
    "Setup",
    "Speed",
    "SummaryKind",
    "Tap",
    "filler",
    "function_call",
]
