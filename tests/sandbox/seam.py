"""What every back end must do. A test module imports these beside its own `backend` fixture."""

import asyncio
import socket
import struct
import sys
import tempfile
from contextlib import asynccontextmanager

import pytest

from codex_compat.recording.recorder import Recorder
from codex_compat.sandbox.core import open_sandbox
from codex_compat.sandbox.network import Network

PATH = {"PATH": "/usr/bin:/bin"}


@asynccontextmanager
async def sandbox_in(backend, folder, name="test", **options):
    (scratch := folder / "scratch").mkdir(exist_ok=True)
    async with asyncio.timeout(120), open_sandbox(backend, scratch, name, **options) as sandbox:
        yield sandbox


async def shell(sandbox, script, *arguments):
    command = ["/bin/sh", "-c", script, "sh", *map(str, arguments)]
    return await sandbox.run(command, env=PATH, cwd=sandbox.layout.writable)


async def test_a_process_reaches_a_listener_inside_but_not_the_canary(backend, tmp_path):
    async with sandbox_in(backend, tmp_path) as sandbox:

        async def connect_to(listener):
            script = f"import socket; socket.create_connection({listener.getsockname()})"
            return await sandbox.run([sys.executable, "-c", script], env={}, cwd=tmp_path)

        with sandbox.listen(sandbox.reserve_port()) as inside, Network().listen() as canary:
            assert await connect_to(inside) == (0, "", "")
            assert "ConnectionRefusedError" in (await connect_to(canary))[2]
            with pytest.raises(BlockingIOError):
                canary.accept()


async def test_only_scratch_is_writable_and_the_codex_home_is_hidden(backend, tmp_path, monkeypatch):
    homes = (tmp_path / "home" / ".codex", tmp_path / "other-codex-home")
    for folder in (*homes, worktree := homes[0] / "worktrees" / "mine"):
        folder.mkdir(parents=True)
        (folder / "file").write_text("kept")
    (outside := tmp_path / "file").write_text("kept")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CODEX_HOME", str(homes[1]))

    async with sandbox_in(backend, tmp_path, shown=[worktree]) as sandbox:
        for file in (outside, worktree / "file"):
            _, output, complaint = await shell(sandbox, 'cat "$1"; echo changed > "$1"', file)
            assert output == "kept"
            assert "Read-only file system" in complaint
        for home in homes:
            assert "No such file" in (await shell(sandbox, 'cat "$1"; echo changed > "$1"', home / "file"))[2]
        assert await shell(sandbox, "ls -A /run; echo written > file") == (0, "", "")

    assert (tmp_path / "scratch" / "file").read_text() == "written\n"
    assert [(home / "file").read_text() for home in homes] == ["kept", "kept"]


async def test_a_private_tmp_is_writable_and_is_not_the_machines(backend, tmp_path):
    with tempfile.NamedTemporaryFile(dir="/tmp") as ours:
        async with sandbox_in(backend, tmp_path, private_tmp=True) as sandbox:
            assert await shell(sandbox, 'test ! -e "$1" && echo theirs > "$1"', ours.name) == (0, "", "")
        assert ours.read() == b""


async def test_chunks_half_closes_and_resets_cross_both_sandboxes_and_the_relay(backend, tmp_path):
    loop = asyncio.get_running_loop()
    async with sandbox_in(backend, tmp_path, "a") as near, sandbox_in(backend, tmp_path, "b") as far:
        relay, listener = Recorder(near, far), far.listen(port := far.reserve_port())
        relay.open_port(port)

        async def connection():
            client = await near.connect(port)
            server, _ = await loop.sock_accept(listener)
            # The first chunk must arrive while the second is still held back.
            for chunk in (b"first", b"second"):
                await loop.sock_sendall(server, chunk)
                assert await loop.sock_recv(client, 100) == chunk
            return client, server

        client, server = await connection()
        with client, server:
            client.shutdown(socket.SHUT_WR)
            assert await loop.sock_recv(server, 100) == b""
            await loop.sock_sendall(server, b"late")
            server.close()
            assert [await loop.sock_recv(client, 100) for _ in range(2)] == [b"late", b""]

        for direction in (iter, reversed):
            resetting, other = direction(await connection())
            with resetting:
                resetting.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            with other, pytest.raises(ConnectionResetError):
                await loop.sock_recv(other, 100)

        assert relay.recordings[0].received.data == b"firstsecondlate"
        await relay.close()
        listener.close()


async def test_a_stop_ends_children_that_ignore_it_or_left_the_group(backend, tmp_path):
    script = "trap '' TERM; setsid sh -c 'echo started; exec sleep 600' & sleep 600"
    async with sandbox_in(backend, tmp_path) as sandbox:
        process = await sandbox.spawn(["/bin/sh", "-c", script], env=PATH, cwd=tmp_path, capture=True)
        assert await process.stdout.readline() == b"started\n"

        await process.stop(0.05)

        assert await process.wait() == -9
        # Not even a zombie may stay, or a subject would take its old pid file for a living process.
        while "sleep" in (await shell(sandbox, "cat /proc/[0-9]*/comm"))[1]:
            await asyncio.sleep(0.01)
