"""Text that travels in parts."""

from collections.abc import Sequence
from typing import Self


class Joined(str):
    """Text parts in a row. A gateway may join or split them, with or without line breaks at the seams."""

    __slots__ = ("pieces",)
    pieces: Sequence[str]

    @classmethod
    def of(cls, pieces: Sequence[str]) -> Self:
        joined = cls("".join(pieces))
        joined.pieces = pieces
        return joined


def same_text(sent: str, arrived: str) -> bool:
    if sent == arrived:
        return True
    return _made_of(sent, arrived) or _made_of(arrived, sent)


def _made_of(parted: str, whole: str) -> bool:
    if not isinstance(parted, Joined):
        return False
    position = 0
    for piece in (piece.strip("\n") for piece in parted.pieces):
        while whole.startswith("\n", position):
            position += 1
        if not whole.startswith(piece, position):
            return False
        position += len(piece)
    return not whole[position:].strip("\n")


def words(text: str) -> str:
    return "".join(text.split())
