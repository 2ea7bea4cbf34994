"""What a set of verdicts amounts to: verified features, a headline and an exit code."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, Protocol, get_args

from msgspec import Struct

from codex_compat.reporting.released import earned, failures_of
from codex_compat.reporting.text import counted
from codex_compat.results import live_cases as live
from codex_compat.results.failures import SEVERITIES, Severity, rank
from codex_compat.results.model import SILENCE_SECONDS, Report, Result, Verdict

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
JUDGED: tuple[Verdict, ...] = ("pass", "fail", "known-failure")
FAILED: tuple[Verdict, ...] = ("fail", "known-failure")
WORST_FIRST: tuple[Verdict, ...] = ("fail", "error", "known-failure", "not-run", "pass", "unsupported")
BUILT_IN_FEATURES = {
    "MO01": "Model catalog",
    "CL01": "Client configuration",
    "CL02": "Switching providers",
    "TR05": "Compaction",
    "WIRE": "Protocol fidelity",
    "TOOL": "Tools and child threads",
    "AUTH": "ChatGPT login",
    "POOL": "Account pools",
    "BRIDGE": "Other provider protocols",
    "HOST": "Host behaviour",
    "EXPLORE": "Generated conversations",
    live.FEATURE: "The real-environment procedure",
}

# A blocked case has the verdict `fail`, but is shown as no second failure.
Shown = Verdict | Literal["blocked"]
SHOWN: tuple[Shown, ...] = ("pass", "fail", "blocked", "known-failure", "unsupported", "not-run", "error")
Standing = Literal["verified", "failed", "incomplete", "unsupported"]


class Judged(Protocol):
    @property
    def feature(self) -> str: ...

    @property
    def verdict(self) -> Verdict: ...

    @property
    def applies(self) -> bool: ...


class Feature(Struct, frozen=True):
    name: str
    standing: Standing
    counts: dict[Verdict, int]


class Headline(NamedTuple):
    tone: Verdict
    word: str
    sentence: str


def count(verdicts: Iterable[Verdict]) -> dict[Verdict, int]:
    """How often each verdict occurs, leaving out those that do not."""
    found = Counter(verdicts)
    return {verdict: found[verdict] for verdict in VERDICTS if found[verdict]}


def shown_as(result: Result) -> Shown:
    return "blocked" if result.blocked_by and result.verdict == "fail" else result.verdict


def applying(report: Report) -> list[Result]:
    return [result for result in report.results if result.verdict != "unsupported"]


def count_shown(results: Iterable[Result]) -> dict[Shown, int]:
    found = Counter(map(shown_as, results))
    return {shown: found[shown] for shown in SHOWN if found[shown]}


def describe_cases(results: Iterable[Result]) -> str:
    """Those that do not apply are not counted."""
    counts = count_shown(result for result in results if result.verdict != "unsupported")
    return ", ".join(f"{number} {shown}" for shown, number in counts.items()) or "none apply"


def feature_title(name: str) -> str:
    return f"{name} {BUILT_IN_FEATURES.get(name, '')}".strip()


def standing(counts: dict[Verdict, int], *, trusted: bool) -> Standing:
    """The one definition of a verified feature: it has cases, all passed, and no pass is in doubt."""
    if counts.keys() == {"pass"} and trusted:
        return "verified"
    if counts.keys() & FAILED:
        return "failed"
    return "unsupported" if counts.keys() == {"unsupported"} else "incomplete"


def features_of(results: Iterable[Judged], trusted: Callable[[str], bool]) -> list[Feature]:
    """`trusted` says whether a feature's passes can be relied on."""
    verdicts: dict[str, list[Verdict]] = defaultdict(list)
    for result in results:
        if result.applies or result.verdict != "unsupported":
            verdicts[result.feature].append(result.verdict)
    names = [name for name in BUILT_IN_FEATURES if name in verdicts]
    names += sorted(verdicts.keys() - BUILT_IN_FEATURES.keys())
    counts = {name: count(verdicts[name]) for name in names}
    return [Feature(name, standing(counts[name], trusted=trusted(name)), counts[name]) for name in names]


def finished(report: Report) -> bool:
    return not report.interrupted and report.error is None


def reached_subject(report: Report) -> bool:
    """Whether any case was judged. A run that judged none may not even know its subject's build."""
    return any(earned(result) in JUDGED for result in report.results)


def features(report: Report) -> list[Feature]:
    doubted = {result.feature for result in report.results if result.passed_short_silence}
    evidence = finished(report) and not report.snapshots_updated
    return features_of(report.results, lambda name: evidence and name not in doubted)


def feature_lines(report: Report) -> list[tuple[Feature, str]]:
    """Each feature, with how its cases fared."""
    lines = []
    for feature in features(report):
        cases = describe_cases(result for result in report.results if result.feature == feature.name)
        unsupported = feature.counts.get("unsupported", 0) * (feature.standing != "unsupported")
        lines.append((feature, f"{cases}; {unsupported} more need a capability" if unsupported else cases))
    return lines


def fails_the_run(result: Result, fail_on: Severity) -> bool:
    new = (each for each in failures_of(result) if not each.known)
    return result.verdict == "fail" and (
        bool(result.stale) or fail_on == "minor" or any(rank(each.severity) <= rank(fail_on) for each in new)
    )


def unmet(report: Report, require: Sequence[str]) -> list[str]:
    """The required features that the run did not verify, those with no case included."""
    verified = {feature.name for feature in features(report) if feature.standing == "verified"}
    return [name for name in require if name not in verified]


def exit_code(report: Report, require: Sequence[str] = ()) -> int:
    verdicts = {result.verdict for result in report.results}
    if not finished(report) or "error" in verdicts or not reached_subject(report):
        return 2
    failed = any(fails_the_run(result, report.fail_on) for result in report.results)
    return 1 if failed or unmet(report, require) else 0


def describe_problems(severities: Iterable[Severity], *, new: bool = False) -> str:
    found, kind = Counter(severities), "new " * new
    if len(found) == 1:
        return counted(found.total(), f"{kind}{next(iter(found))} problem")
    each = ", ".join(f"{found[severity]} {severity}" for severity in SEVERITIES if found[severity])
    return f"{counted(found.total(), f'{kind}problem')} ({each})"


def headline(report: Report) -> Headline:
    """Of a report that has its problems."""
    counts = Counter(result.verdict for result in report.results)
    passed = f"{counts['pass']} of {counted(len(applying(report)), 'case')} passed."
    known = sum(problem.known for problem in report.problems)
    if any(result.feature == live.FEATURE and result.level == "P" for result in report.results):
        passed += " This was a rehearsal with stand-ins, and is no real-environment evidence."
    if report.interrupted:
        return Headline("error", "Interrupted", f"The run was stopped before its end. {passed}")
    if report.error is not None:
        return Headline("error", "Could not judge", f"The run did not reach its end. {passed}")
    if counts["fail"]:
        passed = " ".join([*_troubles(report), passed])
    if any(fails_the_run(result, report.fail_on) for result in report.results):
        return Headline("fail", "Failed", passed)
    if counts["error"]:
        return Headline("error", "Could not judge", f"{counted(counts['error'], 'harness error')}. {passed}")
    if not reached_subject(report):
        return Headline("error", "Nothing judged", "No case ran, so nothing is known about the subject.")
    if report.snapshots_updated:
        return Headline(
            "not-run", "Snapshots updated", "This run verifies nothing. Read them, then run again."
        )
    if known:
        passed += f" The baseline accepts {counted(known, 'known problem')}."
    if counts["fail"]:
        return Headline("known-failure", f"No {'new ' * bool(known)}{report.fail_on} problem", passed)
    if counts["not-run"]:
        return Headline(
            "not-run", "Partial run", f"{passed} {counted(counts['not-run'], 'case')} did not run."
        )
    if any(result.passed_short_silence for result in report.results):
        return Headline(
            "not-run", "Partial run", f"{passed} The silence was shorter than {SILENCE_SECONDS:g} s."
        )
    if counts["known-failure"]:
        return Headline("known-failure", "No new failures", passed)
    if any(result.verdict == "unsupported" and result.applies for result in report.results):
        return Headline(
            "pass", "Passed, with limits", f"{passed} Others need capabilities that are not claimed."
        )
    return Headline("pass", "Passed", passed)


def _troubles(report: Report) -> Iterator[str]:
    if new := [problem.severity for problem in report.problems if not problem.known]:
        yield f"{describe_problems(new, new=len(new) < len(report.problems))}."
    if stale := sum(bool(result.stale) for result in report.results):
        yield f"The baseline is stale for {counted(stale, 'case')}."
