"""Web search and images, which Codex's own tools ask of the provider beside a turn."""

import base64
import email
import time

from codex_compat_upstream.journal import Exchange
from codex_compat_upstream.refusals import missing
from codex_compat_upstream.replies import Json, Reply, Say

PURPOSES = ("search", "image")
# A PNG of one pixel.
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

_REQUIRED = {"search": ("model",), "generations": ("prompt",), "edits": ("prompt", "images")}


def read_form(content_type: str, raw: bytes) -> Json:
    """The public API also takes an edit as a form with files. This gives the JSON that says the same."""
    body: Json = {}
    images = []
    for part in email.message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + raw).walk():
        name, data = part.get_param("name", header="content-disposition"), part.get_payload(decode=True)
        if not (isinstance(name, str) and isinstance(data, bytes)):
            continue
        if name in ("image", "image[]"):
            images.append(
                {"image_url": f"data:{part.get_content_type()};base64,{base64.b64encode(data).decode()}"}
            )
        else:
            body[name] = data.decode(errors="replace")
    return body | {"images": images}


def check(exchange: Exchange) -> None:
    for name in _REQUIRED[exchange.path.rpartition("/")[2]]:
        if not exchange.body.get(name):
            raise missing(name)


def answer(exchange: Exchange, reply: Reply) -> Json:
    """What a reply says is the search's result, or the revised prompt of the image."""
    text = "\n".join(part.text for part in reply.parts if isinstance(part, Say))
    if exchange.purpose == "search":
        return {"encrypted_output": None, "output": text, "results": [], **reply.response}
    image = {"b64_json": PIXEL, "revised_prompt": text}
    return {"created": int(time.time()), "data": [image], **reply.response}
