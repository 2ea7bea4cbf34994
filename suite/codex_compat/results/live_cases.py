"""The cases of a live run, as they stand before it starts. They form a feature of their own."""

from msgspec.structs import replace

from codex_compat.results.model import Report, Result

FEATURE = "LIVE"

OVER_HTTP = Result(
    contract=f"{FEATURE}.switch-after-compaction",
    client="codex",
    transport="http",
    verdict="not-run",
    message="Not selected.",
    claim="A thread compacted on the official account continues on the relay, also after a reopen.",
)
OVER_WEBSOCKET = replace(OVER_HTTP, transport="websocket")
LONG = replace(
    OVER_HTTP,
    contract=f"{FEATURE}.long-context",
    message="It runs only with --long-context.",
    claim="The relay's model answers from both ends of a long input that was not compacted.",
)


def is_live(report: Report) -> bool:
    return any(result.feature == FEATURE for result in report.results)
