"""What a Codex user can and cannot do through the subject, and what the run leaves unproven."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from codex_compat.reporting import outcome
from codex_compat.reporting.problems.describing import TRANSPORTS
from codex_compat.reporting.problems.words import Wish, words
from codex_compat.reporting.released import earned, failures_of, unclaimed_by
from codex_compat.reporting.text import counted, listed
from codex_compat.results import live_cases as live
from codex_compat.results.model import Report, Result
from codex_compat.results.problems import Ability, Answer, Offer, Problem


def answer_of(report: Report) -> Answer:
    cases: dict[Wish, list[Result]] = {wish: [] for wish in words().wishes}
    for result in report.results:
        cases.setdefault(_wish(result.contract), []).append(result)
    problems: dict[str, list[Problem]] = defaultdict(list)
    for problem in report.problems:
        for case in problem.cases:
            problems[case].append(problem)
    applying = outcome.applying(report)
    # A run of a few chosen cases speaks of those alone.
    narrow = 2 * sum(earned(result) == "not-run" for result in applying) > len(applying)
    abilities = tuple(
        _ability(wish, results, problems, report)
        for wish, results in cases.items()
        if any(not narrow or earned(result) in outcome.JUDGED for result in results)
    )
    return Answer(
        abilities=abilities, unproven=tuple(_unproven(report)), offers=() if narrow else _offers(report)
    )


@lru_cache(maxsize=4096)
def _wish(contract: str) -> Wish:
    patterns = ((pattern, wish) for wish in words().wishes for pattern in wish.contracts)
    if matches := [each for each in patterns if fnmatchcase(contract, each[0])]:
        return max(matches, key=lambda each: len(each[0]))[1]
    feature = contract.partition(".")[0]
    if feature == live.FEATURE:
        return Wish("continue a compacted thread on the relay, in the live procedure", ())
    return Wish(f"count on what the {feature} contracts claim", ())


def _ability(
    wish: Wish, results: Sequence[Result], problems: dict[str, list[Problem]], report: Report
) -> Ability:
    applying = [result for result in results if earned(result) != "unsupported"]
    failed = [result for result in applying if failures_of(result)]
    in_the_way = {problem.id for result in failed for problem in problems[result.label]}
    ids = tuple(problem.id for problem in report.problems if problem.id in in_the_way)
    tested = [result for result in failed if not result.blocked_by]
    if harmed := [result for result in tested if any(it.severity != "minor" for it in failures_of(result))]:
        return Ability(text=wish.text, standing="no", remark=_extent(wish, harmed, applying), problems=ids)
    lacking = Counter(name for result in results for name in unclaimed_by(result))
    if not applying or wish.needs in lacking:
        for result in applying:
            if seen := words().foreign_state.get(result.notes.get("foreign state", "")):
                return Ability(text=wish.text, standing="no", remark=seen, problems=ids)
        needed = wish.needs if wish.needs in lacking else listed(lacking, 3)
        return Ability(text=wish.text, standing="unclaimed", remark=f"needs {needed}", problems=ids)
    if len(tested) < len(failed):
        return Ability(text=wish.text, standing="unknown", remark="its cases are blocked", problems=ids)
    if unjudged := sum(earned(result) not in outcome.JUDGED for result in applying):
        remark = f"{unjudged} of {counted(len(applying), 'case')} not judged"
        return Ability(text=wish.text, standing="unknown", remark=remark, problems=ids)
    if short := next((result.silence_seconds for result in applying if result.passed_short_silence), None):
        return Ability(text=wish.text, standing="unknown", remark=f"it lasted only {short:g} s", problems=ids)
    if not outcome.finished(report) or report.snapshots_updated:
        return Ability(text=wish.text, standing="unknown", remark="this run is no evidence", problems=ids)
    return Ability(text=wish.text, standing="mostly" if failed else "yes", problems=ids)


def _extent(wish: Wish, harmed: Sequence[Result], applying: Sequence[Result]) -> str:
    judged = [result for result in applying if earned(result) in outcome.JUDGED]
    extent = f"fails in {len(harmed)} of {counted(len(judged), 'case')}"
    (transport, *others), tried = {it.transport for it in harmed}, {it.transport for it in judged}
    only = not others and transport != wish.needs and TRANSPORTS.keys() <= tried
    return f"{extent}, over {TRANSPORTS[transport]}" if transport and only else extent


def _unproven(report: Report) -> Iterator[str]:
    counts = Counter("blocked" if result.blocked_by else earned(result) for result in report.results)
    if any(result.level == "R" for result in report.results):
        yield "Codex Desktop, or any account or provider but those of this run."
    else:
        yield "Anything about a real provider, a really long context or Codex Desktop: the providers were synthetic."
    yield f"Any Codex but {report.codex_version}."
    if silences := [result.silence_seconds for result in report.results if result.silence_seconds]:
        yield f"A silence of more than {min(silences):g} s. Codex waits for 300 s, and --silence goes up to 290."
    if not report.isolation.subject_isolated:
        yield "That the subject sent nothing elsewhere: it was not isolated."
    for shown, what in (
        ("blocked", "a problem blocked"),
        ("not-run", "did not run"),
        ("error", "could not be judged"),
    ):
        if counts[shown]:
            yield f"The claims of {counted(counts[shown], 'case')} that {what}."
    unused = [result for result in report.results if not result.applies]
    if unclaimed := counts["unsupported"] - len(unused):
        yield f"The claims of {counted(unclaimed, 'case')} for capabilities that are not claimed."
    if unused:
        contracts = listed(dict.fromkeys(result.contract for result in unused), 3)
        yield f"The claims of {contracts}: Codex, set up as the profile says, does not use that feature."


def _offers(report: Report) -> tuple[Offer, ...]:
    lacking = Counter(name for result in report.results for name in unclaimed_by(result))

    def text(name: str) -> str:
        when = words().capabilities.get(name)
        return f"if the {report.subject.kind} {when}" if when else "if the contracts that need it apply"

    return tuple(
        Offer(capability=name, cases=cases, text=text(name)) for name, cases in lacking.most_common()
    )
