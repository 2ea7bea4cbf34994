"""Content encodings on the client's hop."""

import contextlib
import sys
import zlib

from codex_compat.recording.recorder import MAX_ANSWER_BYTES

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["compress_like_codex", "decoded", "zstd"]


def compress_like_codex(data: bytes) -> bytes:
    """Like Codex's, a frame from a streaming compressor does not state its size."""
    compressor = zstd.ZstdCompressor()
    return compressor.compress(data) + compressor.flush()


def decoded(body: bytes, headers: dict[str, str]) -> bytes:
    with contextlib.suppress(zstd.ZstdError, zlib.error):
        if headers.get("content-encoding") == "zstd":
            return zstd.ZstdDecompressor().decompress(body, MAX_ANSWER_BYTES)
        if headers.get("content-encoding") == "gzip":
            return zlib.decompressobj(wbits=31).decompress(body, MAX_ANSWER_BYTES)
    return body
