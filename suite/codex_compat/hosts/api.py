"""What host contracts and drivers import, beside codex_compat.api. docs/verify-a-host.md is the guide."""

from codex_compat.hosts.answers import OVERFULL_TOKENS, apply_patch, say_as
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
from codex_compat.hosts.messages import CLOSED, COMPACT_START, COMPACTION_ITEM, Message
from codex_compat.hosts.plugin_link import function_call
from codex_compat.hosts.tap import Fault, Tap
from codex_compat.hosts.user import HostUser

__all__ = [
    "CLOSED",
    "COMPACTION_ITEM",
    "COMPACT_START",
    "DECLINE_MARKER",
    "OVERFULL_TOKENS",
    "REWRITE_MARKER",
    "BindingField",
    "Conversation",
    "Driver",
    "Engine",
    "Entry",
    "Fault",
    "Hook",
    "Host",
    "HostUser",
    "Limits",
    "Message",
    "Outcome",
    "Purpose",
    "Setup",
    "Speed",
    "SummaryKind",
    "Tap",
    "apply_patch",
    "filler",
    "function_call",
    "say_as",
]
