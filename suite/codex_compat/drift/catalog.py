"""The keys of a model's record: those that a Codex brings along, and those without which it refuses a catalog."""

import asyncio
from collections.abc import Iterator, Sequence

import orjson

from codex_compat.drift.sent import Thing
from codex_compat.sandbox.variables import scrubbed_environment
from codex_compat.scenario.environment import Environment
from codex_compat_upstream.replies import Json


def catalog_keys(records: Sequence[Json]) -> Iterator[Thing]:
    def keys(value: object, path: str) -> Iterator[Thing]:
        for key, part in value.items() if isinstance(value, dict) else ():
            yield Thing("catalog keys", path + key)
            for inner in part if isinstance(part, list) else [part]:
                yield from keys(inner, f"{path}{key}.")

    return (thing for record in records for thing in keys(record, ""))


async def required_keys(environment: Environment, record: Json) -> list[Thing]:
    """A group of keys is left out at once, and halved only if Codex then refuses the record."""

    async def among(keys: list[str]) -> list[str]:
        if not await refusal(environment, [{key: it for key, it in record.items() if key not in keys}]):
            return []
        half = len(keys) // 2
        return [*await among(keys[:half]), *await among(keys[half:])] if half else keys

    return [Thing("needs", f"the catalog key {key}") for key in await among(sorted(record))]


async def refusal(environment: Environment, records: Sequence[Json]) -> str:
    """What Codex says against a catalog of these records, if anything."""
    home = environment.scratch / "catalog"
    home.mkdir(exist_ok=True)
    (file := home / "catalog.json").write_bytes(orjson.dumps({"models": records}))
    command = [
        str(environment.codex),
        "debug",
        "models",
        "-c",
        f"model_catalog_json={orjson.dumps(str(file)).decode()}",
    ]
    async with asyncio.timeout(environment.profile.start_seconds):
        status, _, said = await environment.client_sandbox.run(
            command, env=scrubbed_environment(home, home), cwd=home
        )
    return (
        (said.strip().rpartition("\n")[2].replace(str(file), file.name) or f"status {status}")
        if status
        else ""
    )
