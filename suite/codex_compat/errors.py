"""The two ways in which a case ends badly: the subject's fault, or no judgement."""

from collections.abc import Iterable


class HarnessError(Exception):
    """The suite could not judge. The message names the cause and is shown without a traceback."""


class Broken(AssertionError):
    """The subject broke a contract.

    `ways` are the distinct defects behind the message, so that a baseline can accept one and not the next.
    `expected` and `seen` are transcripts that reports show side by side.
    """

    def __init__(
        self,
        message: str,
        *,
        ways: Iterable[str] = (),
        expected: Iterable[str] = (),
        seen: Iterable[str] = (),
    ) -> None:
        super().__init__(message)
        self.ways = tuple(ways)
        self.expected = tuple(expected)
        self.seen = tuple(seen)
