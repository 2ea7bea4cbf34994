"""A gateway's model catalog and window picker, wherever its profile says that they are."""

from typing import Any

import orjson

from codex_compat.errors import Broken
from codex_compat.profiles.steps import Http
from codex_compat.subjects.control import at_pointer
from codex_compat.subjects.subject import Subject
from codex_compat_upstream.replies import Json


class Catalog:
    """One reading of a catalog. `document` is the whole of it, as Codex would get it."""

    def __init__(self, document: Any, model: str) -> None:
        records = document.get("models") if isinstance(document, dict) else None
        if not (isinstance(records, list) and records and all(map(_is_record, records))):
            raise Broken(
                f"The catalog is not a `models` list of records with slugs.\n{document!s:.300}",
                code="catalog-unusable",
            )
        self.document: Json = document
        self.records: dict[str, Json] = {record["slug"]: record for record in records}
        self._model = model

    def __getitem__(self, slug: str) -> Json:
        if slug not in self.records:
            raise Broken(
                f"The catalog has no record for '{slug}'.\nIt lists: {', '.join(self.records):.600}",
                code="catalog-wrong",
                place=f"no record for {slug}",
                sent=slug,
                arrived=", ".join(self.records),
            )
        return self.records[slug]

    @property
    def current(self) -> Json:
        """The record of the model that clients ask for."""
        return self[self._model]


async def read_catalog(subject: Subject) -> Catalog:
    profile = subject.profile
    await subject.perform(profile.catalog.refresh)
    if profile.catalog.file:
        try:
            document = orjson.loads((subject.state / subject.fill(profile.catalog.file)).read_bytes())
        except (OSError, orjson.JSONDecodeError) as error:
            raise Broken(f"The catalog file cannot be read: {error}", code="catalog-unusable") from None
    else:
        own = profile.provider_options(subject.current.name).headers
        headers = {"Authorization": "Bearer ${client_key}", **profile.headers, **own}
        url = "${base_url}/models?client_version=${codex_version}"
        document = await subject.perform([Http(url=url, headers=headers)])
    return Catalog(document, subject.look_up("model"))


class WindowPicker:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._keys = subject.profile.window

    async def default(self) -> int:
        """The number of tokens that the default entry shows."""
        reply = await self._subject.perform(self._keys.show)
        try:
            return int(at_pointer(reply, self._keys.default))
        except (LookupError, TypeError, ValueError):
            raise Broken(
                f"The picker has no number at '{self._keys.default}': {reply!s:.300}",
                code="step-failed",
                place="window.show",
            ) from None

    async def choose_default(self) -> None:
        await self._subject.perform(self._keys.choose_default, window=await self.default())

    async def choose(self, tokens: int) -> None:
        await self._subject.perform(self._keys.choose, window=tokens)


def _is_record(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("slug"), str)
