"""Images must reach the model as images, in any message."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

from codex_compat.comparison.bridged.seen import within
from codex_compat.comparison.crossing import Crossing
from codex_compat.recording.sse import Json
from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.reading import object_in, objects_in

AS_NOTE = "input[image as a note]"

# In base64: PNG, JPEG, GIF and WebP.
_FORMATS = ("iVBORw0KGgo", "/9j/", "R0lGOD", "UklGR")
_NOTE = re.compile(r"image|picture|vision|图", re.IGNORECASE)


def crossings(items: list[Json], exchange: Exchange, notes: Callable[[], str]) -> Iterator[Crossing]:
    """`notes` gives what the gateway has written into the conversation, if the model may be one for text only."""
    sent = [
        Crossing(f"input[{_label(item)}].{key}[input_image]", part["image_url"], None)
        for item in items
        for key in ("content", "output")
        for part in objects_in(item.get(key))
        if isinstance(part.get("image_url"), str)
    ]
    if not sent:
        return
    arrived = Counter(_images_in(exchange))
    others = list((arrived - Counter(each.sent for each in sent)).elements())
    text = "\n".join(entry.text for entry in exchange.context.entries)
    for image in sent:
        if arrived[image.sent] or any(_is_converted(image.sent, other) for other in others):
            # Each image that arrived stands for one that was sent.
            arrived -= Counter([image.sent]) if arrived[image.sent] else Counter([others.pop()])
            yield replace(image, arrived=image.sent)
        elif _data(image.sent)[:64] in text:
            yield replace(image, arrived="its data, as text")
        elif not any(_images_in(exchange)) and _NOTE.search(notes()):
            yield from (replace(image, arrived=image.sent), Crossing(AS_NOTE, "an image", "a note"))
        else:
            yield replace(image, arrived=others[0] if others else None)


def _images_in(exchange: Exchange) -> Iterator[str]:
    for part in map(object_in, within(exchange.given)):
        source = object_in(part, "source")
        if part.get("type") == "image_url":
            yield str(object_in(part, "image_url").get("url"))
        elif part.get("type") == "image":
            yield str(source.get("url") or f"data:{source.get('media_type')};base64,{source.get('data')}")


def _is_converted(sent: str, arrived: str) -> bool:
    """A bridge may shrink an image. One that is cut short, or only labelled anew, is damaged."""
    return _data(arrived).startswith(_FORMATS) and not _data(sent).startswith(_data(arrived))


def _data(url: str) -> str:
    return url.rpartition(",")[2]


def _label(item: Json) -> str:
    return f"{item['role']} message" if "role" in item else str(item.get("type"))
