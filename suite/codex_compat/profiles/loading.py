"""Reading a profile, and refusing a wrong one with its cause."""

import difflib
import graphlib
import hashlib
import re
import signal
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import msgspec

from codex_compat.errors import HarnessError
from codex_compat.profiles import placeholders
from codex_compat.profiles.capabilities import CAPABILITIES
from codex_compat.profiles.gateway_keys import STEP_INPUTS
from codex_compat.profiles.model import PROVIDER_NAMES, Profile, Target
from codex_compat.profiles.protocols import check_protocols
from codex_compat.profiles.steps import BaseStep, Restart, Rpc, Run, Set, Signal, Wait, Write

BUILT_IN_FOLDER = Path(__file__).parent.parent / "targets"
MAX_PROFILE_BYTES = 2**20
MAX_NESTING = 32
_OFTEN_ADDED_LAST = (
    "protocol",
    "capabilities",
    "client_key",
    "start_seconds",
    "deadline_seconds",
    "version_command",
)


def built_in_targets() -> list[str]:
    return sorted(file.stem for file in BUILT_IN_FOLDER.glob("*.toml"))


def load_target(choice: str, variant: str | None = None) -> Target:
    """`choice` is a file, or a built-in name with an optional `@VERSION`."""
    name, _, version = choice.partition("@")
    built_in = name in built_in_targets()
    file = BUILT_IN_FOLDER / f"{name}.toml" if built_in else Path(choice).expanduser().resolve()
    if not file.is_file():
        targets = ", ".join(built_in_targets())
        raise HarnessError(f"The target '{choice}' is neither a file nor one of: {targets}.")
    with file.open("rb") as stream:
        raw = stream.read(MAX_PROFILE_BYTES + 1)
    try:
        profile = parse_profile(raw, variant)
        if built_in and version:
            if "${version}" not in raw.decode() or not re.fullmatch(r"\w[\w.+-]*", version):
                raise ValueError(f"version '{version}' cannot be chosen for this target")
            profile = msgspec.structs.replace(profile, version=version)
    except ValueError as error:
        raise HarnessError(f"Profile {choice}: {error}") from None
    return Target(profile, file, hashlib.sha256(raw).hexdigest(), variant, built_in)


def parse_profile(raw: bytes, variant: str | None = None) -> Profile:
    """Raises ValueError with the cause."""
    if len(raw) > MAX_PROFILE_BYTES:
        raise ValueError(f"the file is over the limit of {MAX_PROFILE_BYTES} bytes")
    try:
        table = tomllib.loads(raw.decode("utf-8-sig"))
        _check_values(table, MAX_NESTING)
    except UnicodeDecodeError:
        raise ValueError("the file is not UTF-8; save it as UTF-8") from None
    except RecursionError:
        raise ValueError(f"values nest deeper than the limit of {MAX_NESTING}") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"this is not valid TOML: {error}{_quoted_line(raw, str(error))}") from None
    profile = _convert(table)
    if variant is not None:
        _require_known("variant", variant, profile.variants)
        profile = _convert(_overlay(table, profile.variants[variant]))
    profile = msgspec.structs.replace(profile, variants={}, parallel=profile.parallel and not profile.attach)
    _check_keys(profile)
    check_protocols(profile)
    _check_launch(profile)
    profile.check_gateway_keys()
    _check_steps(profile)
    _check_placeholders(profile)
    _check_cycles(profile)
    return profile


def _quoted_line(raw: bytes, complaint: str) -> str:
    """With escapes, since the cause is often invisible, like a pasted no-break space."""
    found = re.search(r"at line (\d+)", complaint)
    return "\n  " + repr(raw.decode().split("\n")[int(found[1]) - 1][:100]) if found else ""


def _check_values(value: Any, room: int) -> None:
    if isinstance(value, str) and "\0" in value:
        raise ValueError("a string holds a NUL character, which no command, path or header can carry")
    if isinstance(value, dict | list):
        if not room:
            raise RecursionError
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_values(part, room - 1)


def _convert(table: dict[str, Any]) -> Profile:
    for name in ("env", "files", "headers"):
        # A line added at the end of a file lands in its last table, where any name is valid.
        for key in table[name] if isinstance(table.get(name), dict) else ():
            if key in _OFTEN_ADDED_LAST:
                raise ValueError(f"the key '{key}' is inside [{name}]; move it above the first table")
    try:
        return msgspec.convert(table, Profile)
    except msgspec.ValidationError as error:
        if unknown := re.fullmatch(r"Object contains unknown field `([^`]*)`", str(error)):
            _require_known("key", unknown[1], Profile.__struct_fields__)
        raise ValueError(str(error).replace("`$.", "`").replace("field", "key", 1)) from None


def _overlay(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _overlay(base[key], value) if both_tables else value
    return merged


def _require_known(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        close = difflib.get_close_matches(name := name[:100], list(known), 1)
        hint = f"Did you mean '{close[0]}'?" if close else f"Known: {', '.join(known) or 'none'}."
        raise ValueError(f"unknown {what} '{name}'. {hint}")


def _check_keys(profile: Profile) -> None:
    for capability in profile.capabilities:
        _require_known("capability", capability, CAPABILITIES[profile.kind])
    if not getattr(profile, key := "base_url" if profile.kind == "gateway" else "driver"):
        raise ValueError(f"the key '{key}' is missing or empty")
    if "hot-switch" in profile.capabilities and restarts_to_switch(profile):
        raise ValueError("'hot-switch' is claimed, so `switch` needs steps, and none that restarts")
    if profile.auth == "passthrough" and profile.client_key:
        raise ValueError('with auth = "passthrough" the client sends the provider\'s key; remove client_key')
    if profile.rpc and profile.stdin is not None:
        raise ValueError("`stdin` and [rpc] both need the subject's standard input; keep one")


def _check_launch(profile: Profile) -> None:
    if not (profile.command or profile.image or profile.attach):
        raise ValueError("the key 'command' is missing or empty; give it, or `image`, or `attach`")
    if (profile.mounts or profile.image_user) and not profile.image:
        raise ValueError("`mounts` and `image_user` need `image`")
    if profile.kind == "host" and (profile.image or profile.attach):
        raise ValueError("a host needs `command`; `image` and `attach` are for gateways")
    if not profile.attach:
        return
    needs_a_process = [key for key in ("command", "image", "rpc", "stdin") if getattr(profile, key)] + [
        f"{type(step).__name__.lower()} step"
        for step in _steps_in(profile)
        if isinstance(step, Signal | Restart) or (isinstance(step, Wait) and step.log)
    ]
    if needs_a_process:
        raise ValueError(f"an attached gateway is not the suite's process; remove the {needs_a_process[0]}")
    if any(options.tls or options.hosts for options in map(profile.provider_options, PROVIDER_NAMES)):
        raise ValueError("`tls` and `hosts` work only inside the sandbox, so not with `attach`")
    if profile.attach.official == profile.attach.relay:
        raise ValueError("`attach` needs a different port for each provider")
    for name in placeholders.names_in(msgspec.to_builtins(profile)):
        if name.partition(".")[0] == "port":
            raise ValueError(
                f"an attached gateway has its own port; write the number in place of ${{{name}}}"
            )


def restarts_to_switch(profile: Profile) -> bool:
    return not profile.switch or any(isinstance(step, Restart) for step in profile.switch)


def _steps_in(value: Any) -> Iterator[BaseStep]:
    if isinstance(value, BaseStep):
        yield value
    elif isinstance(value, msgspec.Struct | list):
        for part in value if isinstance(value, list) else msgspec.structs.astuple(value):
            yield from _steps_in(part)


def _check_steps(profile: Profile) -> None:
    if any(isinstance(step, Restart) for step in (*profile.ready, *profile.setup, *profile.started)):
        raise ValueError("`ready`, `setup` and `started` are part of a start, so they cannot hold a restart")
    for step in _steps_in(profile):
        if isinstance(step, Rpc) and not profile.rpc:
            raise ValueError("an rpc step needs an [rpc] table")
        if isinstance(step, Run) and not step.command:
            raise ValueError("a run step needs a command")
        if isinstance(step, Write) and step.text is None and step.path not in profile.files:
            raise ValueError(f"the write step for '{step.path}' needs `text`, or an entry in [files]")
        if isinstance(step, Signal):
            _require_known("signal", step.signal, signal.Signals.__members__)
        if isinstance(step, Wait) and (step.port is None) == (step.log is None):
            raise ValueError("a wait step needs either `port` or `log`")
        if isinstance(step, Wait) and step.log:
            try:
                re.compile(step.log)
            except (re.error, RecursionError, OverflowError) as error:
                raise ValueError(f"the pattern '{step.log}' is not a regular expression: {error}") from None


def _check_placeholders(profile: Profile) -> None:
    known = [*placeholders.BUILT_IN, *STEP_INPUTS]
    for step in _steps_in(profile):
        for name in (*step.capture, *(step.values if isinstance(step, Set) else ())):
            role, dot, field = name.partition(".")
            known += (
                [f"{each}.{field}" for each in placeholders.ROLES]
                if dot and role in placeholders.ROLES
                else [name]
            )
    written = {f"${{{name}}}": None for name in known}
    for name in placeholders.names_in(msgspec.to_builtins(profile)):
        if not name.startswith(placeholders.OPEN_PREFIXES):
            _require_known("placeholder", f"${{{name}}}", written)


def _check_cycles(profile: Profile) -> None:
    for options in map(profile.provider_options, PROVIDER_NAMES):
        texts = {
            "base_url": options.base_url or profile.base_url,
            "model": options.model or profile.model,
            "client_key": profile.client_key,
        }
        try:
            graphlib.TopologicalSorter(
                {key: placeholders.names_in(text) for key, text in texts.items()}
            ).prepare()
        except graphlib.CycleError as error:
            raise ValueError(f"`{error.args[1][0]}` is defined by way of itself") from None
