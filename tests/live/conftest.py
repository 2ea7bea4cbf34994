"""Synthetic providers on loopback, standing in for the user's two accounts."""

import asyncio
import contextlib
import socket
from dataclasses import dataclass
from pathlib import Path

import pytest

from codex_compat_upstream.provider import Provider
from codex_compat_upstream.replies import Say, Summarise
from codex_compat_upstream.server import serving
from tests.running import compat


class ToThePoint(Provider):
    """Says only the label that it is asked for, as a real model does."""

    terse = True

    def _item(self, part, exchange):
        asked = str([item for item in exchange.items if item.get("role") == "user"][-1]).upper()
        if self.terse and isinstance(part, Summarise) and "ALL THREE" not in asked:
            wanted = (it for it in exchange.context.markers if f"THE {it.partition('-')[0]} LABEL" in asked)
            part = Say(next(wanted, "I do not know."))
        return super()._item(part, exchange)


@dataclass
class StandIns:
    official: ToThePoint
    relay: ToThePoint
    folder: Path

    @property
    def keys(self):
        return {"OFFICIAL_KEY": self.official.key, "RELAY_KEY": self.relay.key}

    def arguments(self, official=("--official-key-env", "OFFICIAL_KEY")):
        urls = ["--official-url", self.official.url, "--relay-url", self.relay.url]
        return ["live", *urls, *official, "--relay-key-env", "RELAY_KEY", "--timeout", "60", "--out", "out"]

    async def live(self, *more, **credential):
        return await asyncio.to_thread(
            compat, self.folder, *self.arguments(**credential), *more, env=self.keys
        )

    def written(self):
        return "".join(file.read_text() for file in (self.folder / "out").rglob("*") if file.is_file())


@pytest.fixture
async def stand_ins(tmp_path):
    official = ToThePoint("official", "stand-in-secret-of-official", dialect="chatgpt")
    relay = ToThePoint("relay", "stand-in-secret-of-relay")
    async with contextlib.AsyncExitStack() as stack:
        for provider in (official, relay):
            await stack.enter_async_context(serving(provider, socket.create_server(("127.0.0.1", 0))))
        yield StandIns(official, relay, tmp_path)
