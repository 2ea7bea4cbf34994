"""The steps by which a profile controls its subject. subjects/control.py performs them."""

from typing import Any

from msgspec import Struct


class BaseStep(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="do", tag=str.lower):
    # Repeat the step with each provider as ${provider}.
    each_provider: bool = False
    # Repeat the step until it succeeds or the profile's deadline passes.
    retry: bool = False
    # Placeholder names, each with a JSON Pointer into the step's reply.
    capture: dict[str, str] = {}


class Http(BaseStep, frozen=True, kw_only=True):
    """Make a request; any 2xx status is success. `files` are sent as multipart form data."""

    url: str
    method: str = "GET"
    headers: dict[str, str] = {}
    json: Any = None
    files: dict[str, str] = {}


class Rpc(BaseStep, frozen=True, kw_only=True):
    """Send one JSON line to the subject's stdin and read the reply from its stdout."""

    method: str
    params: Any = None


class Run(BaseStep, frozen=True, kw_only=True):
    """Run a command in the sandbox, with the subject's environment. Its output is the reply."""

    command: list[str]


class Write(BaseStep, frozen=True, kw_only=True):
    """Write a file; a relative path starts at ${state}. Without `text`, its entry in [files] is used."""

    path: str
    text: str | None = None


class Signal(BaseStep, frozen=True, kw_only=True):
    """Send the subject a signal, such as "SIGHUP"."""

    signal: str


class Restart(BaseStep, frozen=True, kw_only=True):
    """Stop the subject and start it again with its state folder."""


class Wait(BaseStep, frozen=True, kw_only=True):
    """Wait until a port accepts, or until new output matches `log`, whose named groups are the reply."""

    port: str | None = None
    log: str | None = None


class Set(BaseStep, frozen=True, kw_only=True):
    """Define placeholders."""

    values: dict[str, Any]


Step = Http | Rpc | Run | Write | Signal | Restart | Wait | Set
