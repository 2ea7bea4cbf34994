"""Running the agent as a child of the harness."""

import asyncio
import contextlib
import os
import signal
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path


@contextlib.asynccontextmanager
async def child_agent(
    command: Sequence[str], env: Mapping[str, str], cwd: Path, explain: Callable[[str], str]
) -> AsyncIterator["asyncio.Future[str]"]:
    """`explain` turns the command's last complaint into a message, should it end."""
    process = await asyncio.create_subprocess_exec(
        *command,
        env=env,
        cwd=cwd,
        stdin=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,
    )

    async def explanation() -> str:
        _, complaint = await process.communicate()
        return explain(complaint.decode(errors="replace").strip())

    ended = asyncio.ensure_future(explanation())
    try:
        yield ended
    finally:
        if process.returncode is None:
            # `process.kill()` may reap the child before asyncio does, which then prints a warning.
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        await ended
