"""Putting a group of failures into words, and ranking the groups."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from codex_compat.reporting.problems.findings import PLAIN_TURN, Finding, Group, Occurrence
from codex_compat.reporting.problems.places import DIFFERENCES, is_path
from codex_compat.reporting.problems.words import words
from codex_compat.reporting.released import failures_of
from codex_compat.reporting.text import gist, listed
from codex_compat.results.failures import SEVERITIES, UNNAMED, Failure, kind_of, kinds, rank
from codex_compat.results.model import Result, Transport
from codex_compat.results.problems import Problem

MAX_TITLE = 140
MAX_HARMS = 2
MANY_ALIKE = 3
SLOW_SECONDS = 30
TRANSPORTS = {"http": "HTTP", "websocket": "WebSocket"}


def problems_of(groups: Iterable[Group], results: Sequence[Result]) -> tuple[Problem, ...]:
    """Worst first. Among equals, what is new comes first, and then what stops the most cases."""
    by_label = {result.label: result for result in results}
    working = {result.transport for result in results if result.verdict == "pass"}
    problems = (_problem(group, by_label, working) for group in groups)
    return tuple(sorted(problems, key=lambda it: (rank(it.severity), it.known, -len(it.cases), it.title)))


def _problem(group: Group, results: dict[str, Result], working: set[Transport | None]) -> Problem:
    group = _most_telling_first(group)
    occurrences = [each for finding in group for each in finding.occurrences]
    shown = [min(finding.occurrences, key=_example_order) for finding in group]
    title, harm = _title(group, shown[0].failure), _harm(shown)
    # Of a problem that is partly known, what is new comes first.
    shown.sort(key=lambda it: bool(it.failure.known))
    failures = tuple(replace(failure, seen_in=()) for failure, _ in shown)
    example = _example(shown[0], results)
    transports = {result.transport for _, result in occurrences}
    # "Only" is a claim about the other transport, so something must have passed there.
    spared = (working - transports) & TRANSPORTS.keys()
    if spared and len(transports) == 1 and (only := TRANSPORTS.get(transports.pop() or "")):
        title += "" if only.lower() in title.lower() else f" ({only} only)"
    blocked = _blocked(group)
    cases = sorted({result.label for _, result in occurrences}, key=lambda case: (case in blocked, case))
    return Problem(
        id=_id(group[0]),
        title=title,
        severity=SEVERITIES[min(finding.rank for finding in group)],
        cases=tuple(cases),
        blocked=tuple(sorted(blocked)),
        harm=harm,
        look=_look(group[0]),
        failures=failures,
        example=example.label,
        rerun=example.rerun,
        evidence=example.evidence,
        known=all(failure.known for failure, _ in occurrences),
        reasons=tuple(dict.fromkeys(failure.known for failure, _ in occurrences if failure.known)),
    )


def _most_telling_first(group: Group) -> Group:
    """A symptom that speaks for itself names the problem, unless the differences are worse, or as bad and many."""
    differences = [finding for finding in group if finding.is_difference]
    worst = min((finding.rank for finding in differences), default=0)
    alike = Counter((finding.code, finding.where.area) for finding in differences)

    def order(finding: Finding) -> tuple[object, ...]:
        premise = all(failure.premise for failure, _ in finding.occurrences)
        vague = kind_of(finding.code).vague
        return (
            not finding.stopped_transports or bool(differences),
            vague,
            premise and not finding.is_witnessed,
            worst if finding.is_difference else finding.rank,
            -alike[finding.code, finding.where.area] if finding.is_difference else 0.5 - MANY_ALIKE,
            finding.rank,
            finding.code != "renamed",
            finding.code == "added",
            -len(finding.cases),
        )

    return sorted(group, key=order)


def _example_order(occurrence: Occurrence) -> tuple[object, ...]:
    failure, result = occurrence
    return (
        bool(failure.known),
        rank(failure.severity),
        result.contract != PLAIN_TURN,
        failure.premise,
        not (failure.sent or failure.arrived),
        bool(failure.seen_in),
        len(result.timeline),
    )


def _example(occurrence: Occurrence, results: dict[str, Result]) -> Result:
    """An invariant is shown by the plainest story that broke it and has evidence."""
    stories = (results[case] for case in occurrence.failure.seen_in if case in results)
    return min(
        stories,
        key=lambda it: (
            it.seconds > SLOW_SECONDS,
            not it.evidence,
            it.contract != PLAIN_TURN,
            it.invariant,
            len(it.timeline),
        ),
        default=occurrence.result,
    )


def _blocked(group: Group) -> set[str]:
    stopped = {transport for finding in group for transport in finding.stopped_transports}
    return {
        result.label
        for finding in group
        for _, result in finding.occurrences
        if not result.invariant
        and result.contract != PLAIN_TURN
        and (all(it.premise for it in failures_of(result)) or (result.transport or "http") in stopped)
    }


def _id(lead: Finding) -> str:
    name = re.sub(r"[^a-z0-9]+", "-", f"{lead.code} {lead.place}".lower())[:48].strip("-")
    digest = hashlib.sha256(f"{lead.code}\n{lead.place}".encode(errors="replace")).hexdigest()
    return f"{name}-{digest[:6]}"


def _title(group: Group, lead: Failure) -> str:
    if lead.code == UNNAMED or lead.code not in kinds():
        return gist(lead.message, MAX_TITLE).removesuffix(".")
    if group[0].is_difference:
        like = [it for it in group if it.code == lead.code and it.is_difference]
        where = group[0].where
        one, several = words().verbs[lead.code]
        way = "the provider" if where.to_provider else "Codex"
        names = dict.fromkeys(
            it.where.element if it.where.area.endswith(("headers", "fields")) else it.place for it in like
        )
        if len(names) == 1:
            name = names.popitem()[0] if len(like) > 1 else lead.place
            name = f"The header {where.element}" if where.area.endswith("headers") else name
            return gist(f"{name} {one} on the way to {way}", MAX_TITLE)
        noun = (
            words().areas[where.area].noun if len({it.where.area for it in like}) == 1 else "Several values"
        )
        return gist(f"{noun} {several}: {listed(names, 2)}", MAX_TITLE)
    title = kind_of(lead.code).title
    # A title that names one of several situations would make the problem look narrower than it is.
    places = [it.place for it in group if it.code == lead.code and it.place and title.endswith(": {place}")]
    title = title.replace("{place}", listed(places, 1) or lead.place)
    title = title if is_path(lead.place) else title[:1].upper() + title[1:]
    return gist(title, MAX_TITLE).strip(" :")


def _harm(shown: Sequence[Occurrence]) -> str:
    """First that of the failure in the title. Then that of a worse one, or of what a difference leads to."""
    lead = shown[0]
    telling = [lead, min(shown, key=lambda it: rank(it.failure.severity))]
    if lead.failure.code in DIFFERENCES:
        telling += (it for it in shown if it.failure.code == "refused-by-provider")
        # Such a title stands for several values, each with a harm of its own.
        alike = (it for it in shown if it.failure.harm and it.failure.code == lead.failure.code)
        telling += sorted(alike, key=lambda it: rank(it.failure.severity))
    return " ".join(list(dict.fromkeys(map(_own_harm, telling)))[:MAX_HARMS])


def _own_harm(occurrence: Occurrence) -> str:
    """What its check said, or else what is true of its kind."""
    failure, result = occurrence
    if failure.code == UNNAMED and result.claim and not failure.harm:
        return f"This does not hold: {result.claim}"
    return failure.harm or kind_of(failure.code).harm


def _look(lead: Finding) -> str:
    if lead.is_difference and lead.code != "renamed":
        return words().areas[lead.where.area].look
    return kind_of(lead.code).look
