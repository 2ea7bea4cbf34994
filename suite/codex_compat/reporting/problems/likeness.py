"""Which findings look so alike that they have one cause: those that share any key."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from codex_compat.reporting.problems.findings import Finding
from codex_compat.reporting.problems.places import DIFFERENCES
from codex_compat.results.failures import UNNAMED, kind_of

# A trimmed or repeated history holds any of these items, where a filter picks out other types.
_CONVERSATION = re.compile(r"(\w+ )?message|(function|custom_tool)_call(_output)?|instructions")
# With this many unrelated fields lost, the gateway keeps only those that it knows.
_MANY_FIELDS = 4
# Two options that are lost may each have a filter of their own.
_MANY_OPTIONS = 3
_FAILED_REQUEST = re.compile(r"an? (compressed )?(\w+) gets (.+)")
# Unlike an error's own words, this is how faults of any kind end.
_BARE_ENDING = re.compile(r"status \d+, last event [\w.]+")


def likenesses(findings: Sequence[Finding]) -> Iterator[tuple[Hashable, Finding]]:
    typed_sides = _sides_that_keep_only_known_fields(findings)
    renamed = {finding.place for finding in findings if finding.code == "renamed"}
    vague = (
        _stories_that_fail_only_so(it) for it in findings if kind_of(it.code).vague and len(it.cases) <= 2
    )
    unexplained = {contract for stories in vague if len(stories) == 1 for contract in stories}
    lost_options = {finding.where.element for finding in findings if _is_lost_option(finding)}
    namespaces = {it.where[:2]: it for it in findings if _lost_field(it) == "namespace"}
    fate_of_headers = "renamed" if any(place.startswith("headers.") for place in renamed) else "lost"
    for finding in findings:
        # A story may call lost what the invariant finds under another name.
        code = "renamed" if finding.code == "lost" and finding.place in renamed else finding.code
        keys = (
            _difference_keys(finding, code, typed_sides) if finding.is_difference else _symptom_keys(finding)
        )
        yield from ((key, finding) for key in keys)
        if _is_lost_option(finding) and len(lost_options) >= _MANY_OPTIONS:
            yield "a list of known options", finding
        if finding.transports == {"websocket"} and (code == "wrong-provider" or finding.place == "model"):
            yield "a socket keeps its first route", finding
        if (finding.code, finding.where.leaf) == ("changed", "name"):
            # A name that holds its namespace comes without one.
            bare = namespaces.get(finding.where[:2])
            if bare and finding.cases <= bare.cases:
                yield from ((("flattened", bare.place), it) for it in (finding, bare))
        if _lacks_retry_after(finding):
            yield ("response headers", fate_of_headers), finding
        # One story that fails alike on each client and transport, or on some of them without saying why.
        for contract in _stories_that_fail_only_so(finding):
            yield ("story", contract, contract in unexplained or finding.code), finding


def _stories_that_fail_only_so(finding: Finding) -> set[str]:
    own = (result for it, result in finding.occurrences if not (it.premise or result.invariant))
    return {result.contract for result in own if len(result.failures) == 1}


def _is_lost_option(finding: Finding) -> bool:
    return finding.code == "lost" and finding.is_difference and finding.where.area == "request fields"


def _lost_field(finding: Finding) -> str | None:
    area, element, inside = finding.where
    if finding.code != "lost" or area.endswith("headers") or area in ("errors", "usage"):
        return None
    return element if area.endswith("fields") else inside[-1] if inside else None


def _sides_that_keep_only_known_fields(findings: Sequence[Finding]) -> set[bool]:
    """One rule loses one field of many items, or many fields of one. So each counts once, as does each item."""
    names, holders, unrelated = set[Hashable](), set[Hashable](), Counter[bool]()
    for finding in findings:
        name, holder = _lost_field(finding), finding.where[:2]
        if name and not finding.where.area.endswith("fields") and name not in names and holder not in holders:
            names.add(name)
            holders.add(holder)
            unrelated[finding.where.to_provider] += 1
    return {side for side, number in unrelated.items() if number >= _MANY_FIELDS}


def _lacks_retry_after(finding: Finding) -> bool:
    """It shows as a changed error, but is a header."""
    return finding.where.area == "errors" and all(
        "Retry-After" in it.sent and "Retry-After" not in it.arrived and "status 429" in it.arrived
        for it, _ in finding.occurrences
    )


def _difference_keys(finding: Finding, code: str, typed_sides: set[bool]) -> Iterator[Hashable]:
    where = finding.where
    # Many faults reach the conversation, so there one place is no proof of one cause.
    yield "place", finding.place, where.area in ("input", "output") and code
    if where.to_provider in typed_sides and _lost_field(finding):
        yield "unknown fields", where.to_provider
    if where.area in ("errors", "usage"):
        if not _lacks_retry_after(finding):
            # A refused upgrade is no error of a request, and other code handles it.
            yield where.area, where.element == "status", finding.place == "error[426]"
    elif where.area.endswith("headers"):
        # Where the gateway writes its own headers, some are lost and others get its library's defaults.
        yield where.area, finding.cases
        if code != "changed":
            yield where.area, code
    elif where.area.endswith("fields"):
        yield where.area, where.element
        if code not in ("changed", "lost"):
            yield where.area, code
    else:
        # One rewrite shows as several differences, in just the same cases: this lost, and that added.
        whole = not where.inside or where.area == "events"
        yield "together", where.to_provider and where.area, whole or where.element, finding.cases
        if where.inside or (code, where.element) == ("changed", "instructions"):
            text = where.leaf in ("text", "delta", "content", "output", "instructions")
            yield where.to_provider, code, "text" if text else where.leaf
        elif where.area in ("tools", "events") or code in ("moved", "repeated"):
            yield where.area, code
        elif _CONVERSATION.fullmatch(where.element):
            yield where.area, code, "conversation"


def _symptom_keys(finding: Finding) -> Iterator[Hashable]:
    code, place, kind = finding.code, finding.place, kind_of(finding.code)
    if code in (UNNAMED, "output-differs"):
        # With no code to go by, what breaks one contract or one rule has one cause.
        for _, result in finding.occurrences:
            yield from (("rule", rule) for rule in (result.contract, *result.rules))
    elif code == "hang":
        yield code, place.partition(", over ")[0]
    elif code == "refused-by-provider":
        yield code, place.partition(" ")[0]
    elif code == "request-failed" and (failed := _FAILED_REQUEST.fullmatch(place)):
        compressed, request, outcome = failed.groups()
        yield code, request, outcome, compressed if request == "turn" else None
        yield code, compressed or request, outcome
        errors = (it.arrived for it, _ in finding.occurrences if not _BARE_ENDING.fullmatch(it.arrived))
        yield from ((code, error) for error in errors if error)
    elif code in DIFFERENCES:
        yield code, place.partition("[")[0]
    elif not kind.by_place:
        yield "code", code
    if (kind.by_place and code != "request-failed") or code == "refused-by-provider":
        stories = (result for it, result in finding.occurrences if not (it.premise or result.invariant))
        yield from ((code, "rule", rule) for result in stories for rule in result.rules)
