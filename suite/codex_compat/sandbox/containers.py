"""A Docker container behind the agent's interface, so that a `Process` can stand for it."""

import contextlib
import functools
import os
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, DockerException, NotFound
from docker.types import Mount
from docker.utils.socket import STDOUT, frames_iter

from codex_compat.errors import HarnessError

LABEL = "codex-compat"
USUAL_ENGINE = "unix:///var/run/docker.sock"
REMOVAL_SECONDS = 60


def engine_socket() -> Path:
    address = os.environ.get("DOCKER_HOST") or USUAL_ENGINE
    if not address.startswith("unix://"):
        raise HarnessError(
            "DOCKER_HOST must be a unix:// address: the engine has to share this machine's files and kernel."
        )
    return Path(address.removeprefix("unix://"))


@functools.cache
def engine() -> docker.APIClient:
    path = engine_socket()
    try:
        return docker.APIClient(f"unix://{path}")
    except DockerException:
        cause = "you may not use it" if path.exists() and not os.access(path, os.W_OK) else "none is running"
        raise HarnessError(
            f"There is no Docker engine to use at {path}: {cause}. Start one, or set DOCKER_HOST."
        ) from None


@functools.cache
def callers_user() -> str:
    """The user in a container who owns the caller's files. A rootless engine maps the caller to root."""
    rootless = "name=rootless" in (engine().info().get("SecurityOptions") or ())
    return "0:0" if rootless else f"{os.getuid()}:{os.getgid()}"


def bind(source: Path, target: Path | str, *, writable: bool = False) -> Mount:
    return Mount(str(target), str(source), "bind", read_only=not writable)


class Container:
    """The engine removes it and its volumes when it ends, whether or not the harness is still there."""

    def __init__(
        self,
        name: str,
        image: str,
        *,
        user: str | None = None,
        hostname: str | None = None,
        **host_options: Any,
    ) -> None:
        self._name = name
        self._image = image
        self._user = user or callers_user()
        self._hostname = hostname
        self._host_options = host_options
        self._removed = threading.Event()

    def ask(self, request: dict[str, Any], descriptors: Sequence[int] = ()) -> dict[str, Any]:
        # Leaving the pool waits for the engine's answer, so Ctrl-C cannot strand a container that never starts.
        with ThreadPoolExecutor(1) as pool:
            try:
                pool.submit(self._answer, request, descriptors).result()
            except (DockerException, OSError) as error:
                return {"error": str(getattr(error, "explanation", None) or error)}
        return {"pid": 0}

    def _answer(self, request: Mapping[str, Any], descriptors: Sequence[int]) -> None:
        match request["do"]:
            case "spawn":
                self._create(request)
                try:
                    self._start(*descriptors)
                except (DockerException, OSError):
                    self._remove()
                    raise
            case "signal":
                # The engine refuses to signal a container that has ended.
                with contextlib.suppress(APIError):
                    engine().kill(self._name, int(request["signal"]))
            case "sweep":
                self._remove()
                self._removed.wait(REMOVAL_SECONDS)

    def _create(self, request: Mapping[str, Any]) -> None:
        options = {
            "auto_remove": True,
            "log_config": {"type": "none"},
            "security_opt": ["no-new-privileges", "label=disable"],
            "userns_mode": "host",
            **self._host_options,
        }
        engine().create_container(
            self._image,
            request["argv"],
            name=self._name,
            hostname=self._hostname,
            user=self._user,
            environment=request["env"],
            working_dir=request["cwd"],
            stdin_open=True,
            labels=[LABEL],
            healthcheck={"test": ["NONE"]},
            # The caller's proxy settings may hold a password.
            use_config_proxy=False,
            host_config=engine().create_host_config(**options),
        )

    def _start(self, stdin: int, stdout: int, stderr: int, status: int) -> None:
        wanted = {"container": self._name, "event": ["die", "destroy"]}
        events = engine().events(since=int(time.time()) - 1, filters=wanted, decode=True)
        _in_background(self._report_exit, events, os.dup(status))
        streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
        with contextlib.closing(engine().attach_socket(self._name, streams)) as attached:
            connection = socket.socket(fileno=os.dup(attached.fileno()))
        connection.setblocking(True)
        _in_background(_copy_input, os.dup(stdin), connection.dup())
        _in_background(_copy_output, connection, os.dup(stdout), os.dup(stderr))
        engine().start(self._name)

    def _report_exit(self, events: Any, status: int) -> None:
        try:
            with contextlib.closing(events), os.fdopen(status, "w") as file:
                for event in events:
                    if event["Action"] == "destroy":
                        return
                    file.write(event["Actor"]["Attributes"]["exitCode"])
                    file.close()
        finally:
            self._removed.set()

    def _remove(self) -> None:
        try:
            engine().remove_container(self._name, v=True, force=True)
        except NotFound:
            self._removed.set()
        except APIError as error:
            if error.status_code != 409:  # The engine is removing it already.
                raise


def _in_background(work: Callable[..., None], *arguments: Any) -> None:
    def quietly() -> None:
        with contextlib.suppress(OSError):
            work(*arguments)

    threading.Thread(target=quietly, daemon=True).start()


def _copy_input(stdin: int, connection: socket.socket) -> None:
    with os.fdopen(stdin, "rb", 0) as source, connection:
        while chunk := source.read(2**16):
            connection.sendall(chunk)
        connection.shutdown(socket.SHUT_WR)


def _copy_output(connection: socket.socket, stdout: int, stderr: int) -> None:
    with connection, os.fdopen(stdout, "wb") as out, os.fdopen(stderr, "wb") as err:
        for stream, chunk in frames_iter(connection, tty=False):  # type: ignore[no-untyped-call]
            sink = out if stream == STDOUT else err
            sink.write(chunk)
            sink.flush()
