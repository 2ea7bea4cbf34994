"""Renewing a baseline from a run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import msgspec
import tomlkit
from tomlkit.items import AoT, Array, Comment, InlineTable, Item, Table

from codex_compat.errors import HarnessError
from codex_compat.reporting import outcome
from codex_compat.reporting.accepting import accepts, listing, names
from codex_compat.reporting.baseline import Accepted, Baseline, KnownFailure, KnownProblem, is_reason
from codex_compat.reporting.released import earned, failures_of
from codex_compat.results.failures import Failure, Severity, rank
from codex_compat.results.model import Listed, Report, Result
from codex_compat.results.problems import Problem

HEADER = """\
# Known problems, for `codex-compat verify --baseline`. An entry accepts the failures that it lists, and none worse.
# It needs a reason, and fails the run once a case no longer fails that way.
"""
MAX_INLINE = 90


@dataclass
class _Entry:
    title: str
    reason: str
    listed: list[tuple[str, Listed]] = field(default_factory=list)


def renewed(earlier: Baseline | None, report: Report, reason: str) -> Baseline:
    """The problems of a report that has them, with the reasons already written. `reason` is for new entries."""
    subject = report.subject
    if not outcome.finished(report) or not outcome.reached_subject(report):
        raise HarnessError("The run did not reach its end or judged nothing, so it cannot make a baseline.")
    if earlier and (earlier.subject, earlier.variant) != (subject.name, subject.variant):
        raise HarnessError(f"The existing baseline is for another subject or variant than {subject.title}.")
    earlier = earlier or Baseline(subject=subject.name)
    complete = not any(earned(it) in ("not-run", "error") and not it.stale for it in report.results)
    # The run says nothing about these cases, so what is listed for them stays.
    unsettled = {
        result.label
        for result in report.results
        if not result.stale
        and (earned(result) in ("not-run", "error") or (result.invariant and not complete))
    }
    entries, owners = [], defaultdict[str, list[tuple[Listed, _Entry]]](list)
    for known in earlier.problem:
        entries.append(_Entry(known.title, known.reason if is_reason(known.reason) else reason))
        for case, listed in known.listed():
            owners[case].append((listed, entries[-1]))
            entries[-1].listed += [(case, listed)] * (case in unsettled)
    results = {result.label: result for result in report.results}
    by_message: list[KnownFailure] = []
    for problem in report.problems:
        found = list(_occurrences(problem, results))
        # A report of release 0.1.0 has no codes to list.
        by_message += (
            KnownFailure(result.label, it.message, _written(earlier, result, it) or reason)
            for result, it in found
            if not result.failures
        )
        _enter(problem, [each for each in found if each[0].failures], entries, owners, earlier, reason)
    kept = (
        it
        for it in earlier.known
        if it.case in unsettled
        and not any(names(Listed(way=it.way, reason=""), each) for each in failures_of(results[it.case]))
    )
    return Baseline(
        subject=subject.name,
        variant=subject.variant,
        version=subject.version,
        problem=tuple(
            KnownProblem(title=it.title, reason=it.reason, failures=_folded(it.listed))
            for it in entries
            if it.listed
        ),
        known=(*kept, *by_message),
    )


def _occurrences(problem: Problem, results: dict[str, Result]) -> Iterator[tuple[Result, Failure]]:
    identities = {each.identity for each in problem.failures}
    for result in map(results.__getitem__, problem.cases):
        yield from ((result, each) for each in failures_of(result) if each.identity in identities)


def _written(earlier: Baseline, result: Result, failure: Failure) -> str:
    """The reason that an entry of format 1, or the run's own baseline, has for a failure."""
    listed = earlier.by_case.get(result.label, ())
    return next((it.reason for it in listed if accepts(it, failure) and is_reason(it.reason)), failure.known)


def _enter(
    problem: Problem,
    found: list[tuple[Result, Failure]],
    entries: list[_Entry],
    owners: dict[str, list[tuple[Listed, _Entry]]],
    earlier: Baseline,
    reason: str,
) -> None:
    """A failure stays in its entry. A new one joins its problem's, unless it is worse than what that accepts."""
    homes: list[tuple[int, _Entry]] = []
    new = []
    for result, failure in found:
        owner = next((each for each in owners[result.label] if accepts(each[0], failure)), None)
        if owner:
            owner[1].listed.append((result.label, listing(failure)))
            homes.append((rank(owner[0].severity), owner[1]))
        else:
            new.append((result, failure))
    reasons = dict.fromkeys(filter(None, (_written(earlier, *each) for each in new)))
    fresh = _Entry(problem.title, " ".join(reasons) or reason)
    worst, home = min(homes, key=lambda each: each[0], default=(0, fresh))
    for result, failure in new:
        (home if rank(failure.severity) >= worst else fresh).listed.append((result.label, listing(failure)))
    entries.append(fresh)


def _folded(listed: Iterable[tuple[str, Listed]]) -> tuple[Accepted, ...]:
    """Places that fail alike in the same cases share a table."""
    cases: dict[tuple[Severity, str, str], set[str]] = defaultdict(set)
    became: dict[tuple[Severity, str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for case, each in listed:
        cases[each.severity, each.code, each.place].add(case)
        for sent, arrived in each.became.items():
            became[each.severity, each.code, each.place][sent].add(arrived)
    places: dict[tuple[Severity, str, tuple[tuple[str, str], ...], tuple[str, ...]], list[str]] = defaultdict(
        list
    )
    for key in sorted(cases):
        steady = tuple(
            sorted((sent, min(values)) for sent, values in became[key].items() if len(values) == 1)
        )
        places[key[0], key[1], steady, tuple(sorted(cases[key]))].append(key[2])
    return tuple(
        Accepted(code=code, severity=severity, places=tuple(its), became=dict(steady), cases=its_cases)
        for (severity, code, steady, its_cases), its in places.items()
    )


def render_baseline(baseline: Baseline, earlier_text: str = "") -> str:
    """The comments of an earlier text stay, each with the entry whose title or reason it stood by."""
    document = tomlkit.parse(earlier_text or HEADER)
    remarks = [
        (table, list(_comments(table))) for key in ("problem", "known") for table in document.pop(key, [])
    ]
    for key in ("format", "subject", "variant", "version"):
        if (value := getattr(baseline, key)) is None:
            document.pop(key, None)
        elif document.get(key) != value:
            document[key] = value

    def heading(name: str, reason: str, **identity: str) -> str:
        own = (comments for table, comments in remarks if _lives_on_in(table, reason, identity))
        lines = dict.fromkeys(line for comments in own for line in comments)
        return "\n".join([f"[[{name}]]", *lines, tomlkit.dumps(identity | {"reason": reason})])

    remarks = [each for each in remarks if each[1]]
    blocks = [tomlkit.dumps(document)]
    for problem in baseline.problem:
        tables = (f"[[problem.failures]]\n{_table(each)}" for each in problem.failures)
        blocks.append("".join([heading("problem", problem.reason, title=problem.title), *tables]))
    blocks += (heading("known", it.reason, case=it.case, way=it.way) for it in baseline.known)
    return "\n\n".join(block.strip() for block in blocks) + "\n"


def _lives_on_in(earlier: Table, reason: str, identity: dict[str, str]) -> bool:
    """An entry of format 1 becomes part of the problem that takes its reason."""
    converted = "way" in earlier and "title" in identity and is_reason(earlier["reason"])
    same = all(earlier.get(key) == value for key, value in identity.items())
    return same or (converted and earlier["reason"] in reason)


def _table(accepted: Accepted) -> str:
    table = tomlkit.document()
    for key, value in msgspec.to_builtins(accepted).items():
        if isinstance(value, dict):
            table[key] = inline = tomlkit.inline_table()
            inline.update(value)
        elif isinstance(value, str):
            table[key] = value
        elif tuple(value) != ("",):
            table[key] = tomlkit.item(list(value)).multiline(len(str(value)) > MAX_INLINE)
    return tomlkit.dumps(table)


def _comments(item: Item | None) -> Iterator[str]:
    if isinstance(item, Comment | Table | Array) or (
        isinstance(item, Item) and not item.as_string().isspace()
    ):
        yield from filter(None, [item.trivia.comment])
    if isinstance(item, AoT):
        yield from (line for table in item.body for line in _comments(table))
    elif isinstance(item, Table | InlineTable):
        yield from (line for _, child in item.value.body for line in _comments(child))
    elif isinstance(item, Array):
        lines = map(str.strip, item.as_string().split("\n"))
        yield from (line[line.rindex("#") :] for line in lines if "#" in line.rpartition('"')[2])
