"""Content codings: an answer is compressed in one that its request offers to accept."""

import re
import sys
import zlib
from collections.abc import Callable

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Takes the next piece and whether it is the last. What it returns can be decoded at once.
Encoder = Callable[[bytes, bool], bytes]

_WINDOW_BITS = {"gzip": 31, "deflate": 15}
_DECLINED = re.compile(r";\s*q\s*=\s*0(\.0*)?\s*$")


def accepted_coding(header: str) -> str | None:
    """The newest one first, since that is the one which a gateway passes on and cannot decode."""
    offers = (offer for offer in header.lower().split(",") if not _DECLINED.search(offer))
    names = {offer.partition(";")[0].strip() for offer in offers}
    return next((coding for coding in ("zstd", *_WINDOW_BITS) if coding in names), None)


def encoder(coding: str | None) -> Encoder:
    if coding is None:
        return lambda data, last: data
    if coding == "zstd":
        frame = zstd.ZstdCompressor(level=1)
        return lambda data, last: frame.compress(data, frame.FLUSH_FRAME if last else frame.FLUSH_BLOCK)
    stream = zlib.compressobj(1, wbits=_WINDOW_BITS[coding])
    return lambda data, last: (
        stream.compress(data) + stream.flush(zlib.Z_FINISH if last else zlib.Z_SYNC_FLUSH)
    )


def decode(data: bytes, coding: str | None, limit: int) -> bytes | None:
    """At most `limit` bytes of a request body, or None if it is not in that coding."""
    try:
        if coding == "zstd":
            return zstd.ZstdDecompressor().decompress(data, limit)
        if coding in _WINDOW_BITS:
            return zlib.decompressobj(_WINDOW_BITS[coding]).decompress(data, limit)
    except (zstd.ZstdError, zlib.error):
        return None
    return data
