"""Everything that a contract imports. docs/write-a-contract.md is the guide."""

from syrupy.assertion import SnapshotAssertion as Snapshot

from codex_compat.clients.app_server import CodexRefused
from codex_compat.clients.base import Client, RunningTurn, Thread, Turn
from codex_compat.clients.codex import Codex, CodexThread
from codex_compat.clients.codex_setup import KEY_VARIABLE
from codex_compat.clients.native_history import NativeHistory, as_rollout
from codex_compat.clients.payloads import AWKWARD_TEXT, PIXEL
from codex_compat.clients.scripted import Scripted, ScriptedThread, message
from codex_compat.clients.tool_calls import (
    AUTOMATIC_APPROVAL,
    approve,
    call_mcp,
    draw_image,
    review_finds,
    run_escalated,
    search_web,
    spawn_agent,
    view_image,
    wait_for_agent,
)
from codex_compat.clients.wire import Answer
from codex_compat.comparison.tool_forms import as_offered
from codex_compat.errors import Broken, CannotPlay, HarnessError
from codex_compat.explore.user import User
from codex_compat.gateways.catalog import Catalog
from codex_compat.gateways.gateway import Gateway
from codex_compat.recording.calls import Call
from codex_compat.recording.compression import compress_like_codex
from codex_compat.replay.player import Replay
from codex_compat.results.failures import Failure, failure
from codex_compat.runner.declaration import contract
from codex_compat.scenario.checks import assert_knows, assert_never_saw, expect, premise
from codex_compat.scenario.scenario import Scenario
from codex_compat.scenario.silence import Silence
from codex_compat.surface.table import known_errors
from codex_compat_upstream.accounts import Account
from codex_compat_upstream.conversation import Context
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.login import Login
from codex_compat_upstream.provider import Provider
from codex_compat_upstream.replies import (
    Framing,
    Gate,
    Json,
    Reply,
    call_tool,
    compaction,
    emit,
    recall,
    refuse,
    run_tool,
    say,
    think,
)

__all__ = [
    "AUTOMATIC_APPROVAL",
    "AWKWARD_TEXT",
    "KEY_VARIABLE",
    "PIXEL",
    "Account",
    "Answer",
    "Broken",
    "Call",
    "CannotPlay",
    "Catalog",
    "Client",
    "Codex",
    "CodexRefused",
    "CodexThread",
    "Context",
    "Exchange",
    "Failure",
    "Framing",
    "Gate",
    "Gateway",
    "HarnessError",
    "Json",
    "Login",
    "NativeHistory",
    "Provider",
    "Replay",
    "Reply",
    "RunningTurn",
    "Scenario",
    "Scripted",
    "ScriptedThread",
    "Silence",
    "Snapshot",
    "Thread",
    "Turn",
    "User",
    "approve",
    "as_offered",
    "as_rollout",
    "assert_knows",
    "assert_never_saw",
    "call_mcp",
    "call_tool",
    "compaction",
    "compress_like_codex",
    "contract",
    "draw_image",
    "emit",
    "expect",
    "failure",
    "known_errors",
    "message",
    "premise",
    "recall",
    "refuse",
    "review_finds",
    "run_escalated",
    "run_tool",
    "say",
    "search_web",
    "spawn_agent",
    "think",
    "view_image",
    "wait_for_agent",
]
