"""The ways in which a case ends without a pass: the subject's fault, no judgement, or not played."""

from collections.abc import Iterable

from codex_compat.results.failures import UNNAMED, Failure, Severity, failure


class HarnessError(Exception):
    """The suite could not judge. The message names the cause and is shown without a traceback."""


class CannotGoOn(HarnessError):
    """No further case can be judged."""


class CannotPlay(Exception):
    """This set-up cannot produce the story's situation. The case is `not-run`, which is never a pass."""


class DoesNotApply(CannotPlay):
    """Codex, set up as the profile says, never uses the feature. The case is `unsupported`."""


class Broken(AssertionError):
    """The subject broke a contract. The message's first line states the failure, and the rest is detail.

    `failures` stands in for the code and place where there are several, so that each is known on its own.
    `expected` and `seen` are transcripts that reports show side by side.
    """

    def __init__(
        self,
        message: str,
        *,
        code: str = UNNAMED,
        place: str = "",
        sent: object = "",
        arrived: object = "",
        severity: Severity | None = None,
        failures: Iterable[Failure] = (),
        expected: Iterable[str] = (),
        seen: Iterable[str] = (),
    ) -> None:
        super().__init__(message)
        statement = message.strip().partition("\n")[0]
        self.failures = tuple(failures) or (
            failure(code, statement, place=place, sent=sent, arrived=arrived, severity=severity),
        )
        self.expected = tuple(expected)
        self.seen = tuple(seen)
