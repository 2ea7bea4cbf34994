"""What a subject prints, across its restarts: the end of it as text, and every secret in all of it."""

from collections.abc import Mapping

from codex_compat.sandbox.process import LOG_BYTES, Log


class SubjectOutput:
    """`secrets` are the texts to watch for, each with its name."""

    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._secrets = {secret.encode(): name for secret, name in secrets.items()}
        self._overlap = max(map(len, self._secrets), default=0)
        self._log: Log | None = None
        self._earlier = ""
        self._mark = 0
        self._unscanned = b""
        self._printed: set[str] = set()
        self._printed_at_start: set[str] = set()
        self._leaking_start = ""

    def follow(self, log: Log) -> None:
        """A new process has started."""
        self._earlier = self.text()[-LOG_BYTES:]
        self._log, self._mark, self._unscanned = log, 0, b""
        self._scan(log.text().encode())
        log.listener = self._scan

    def note_ready(self) -> None:
        """What a subject prints as it first starts belongs to every case, whichever happens to come first."""
        self._printed_at_start |= self._printed
        self._leaking_start = self.text() if self._printed else ""

    def begin_case(self) -> None:
        self._earlier, self._mark = self._leaking_start, self._log.size if self._log else 0

    def text(self) -> str:
        """The end of what was printed since the case began, after the start's output if that held a secret."""
        return self._earlier + (self._log.text(self._mark) if self._log else "")

    def take_printed_secrets(self) -> set[str]:
        """Their names, since the last call. One that is printed between two cases counts for the second."""
        printed, self._printed = self._printed, set()
        return printed | self._printed_at_start

    def _scan(self, data: bytes) -> None:
        window = self._unscanned + data
        for secret, name in self._secrets.items():
            # A find that lies wholly in the overlap was made before.
            if window.find(secret, max(0, len(self._unscanned) - len(secret) + 1)) >= 0:
                self._printed.add(name)
        self._unscanned = window[-self._overlap :] if self._overlap else b""
