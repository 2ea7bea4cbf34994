"""report.html: one file that needs no network and no other file, and reads without its script."""

import base64
import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from codex_compat.reporting import failures, grid, outcome
from codex_compat.reporting.comparison import compare
from codex_compat.reporting.problems.words import words
from codex_compat.reporting.text import clipped, counted, exact, printable
from codex_compat.results.model import Moment, Report

PAGE = Path(__file__).with_name("page")
# Past this many cases, passes are shown without their timelines, which keeps the page quick to open.
FULL_DETAIL_CASES = 1000
URGENT_FIRST = ("fail", "error", "known-failure", "pass", "not-run", "unsupported")
CODE_SPAN = re.compile(r"`([^`]+)`")


def _code_spans(text: str) -> Markup:
    pieces = enumerate(CODE_SPAN.split(text))
    return Markup().join(Markup("<code>{}</code>").format(it) if index % 2 else it for index, it in pieces)


def _terms_in(text: str) -> list[tuple[str, str]]:
    """Those of our own words that the text uses, each with its meaning."""
    return [each for each in words().terms.items() if re.search(rf"\b{each[0]}", text, re.IGNORECASE)]


def _lanes(timeline: Sequence[Moment]) -> dict[str, int]:
    """Each party's place from the left: the client, the subject, then the providers."""
    parties = dict.fromkeys(party for moment in timeline for party in (moment.source, moment.target) if party)
    ordered = sorted(parties, key=lambda party: {"client": 0, "subject": 1}.get(party, 2))
    return {party: place for place, party in enumerate(ordered)}


TEMPLATES = Environment(
    loader=FileSystemLoader(PAGE),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(code_spans=_code_spans, fragment=partial(quote, safe=":", errors="replace"))
TEMPLATES.globals.update(
    MAX_MOMENTS=120,
    LAST_STEPS=8,
    MAX_ROWS=60,
    clipped=partial(clipped, limit=failures.MAX_MESSAGE),
    compare=compare,
    counted=counted,
    counts=outcome.count_shown,
    exact=exact,
    lanes=_lanes,
    own_message=failures.own_message,
    reach=failures.reach,
    reasons=failures.reasons,
    shown_as=outcome.shown_as,
    standings=failures.STANDINGS,
    terms_in=_terms_in,
    titles=outcome.BUILT_IN_FEATURES,
)


def render_html(report: Report) -> str:
    style, script = ((PAGE / name).read_text(encoding="utf-8") for name in ("report.css", "report.js"))
    groups = {name: sorted(group, key=_urgency) for name, group in grid.scenarios(report.results).items()}
    # What needs attention comes first, among features as within each.
    sections = sorted(
        ((it, groups[it.name]) for it in outcome.features(report)), key=lambda it: _urgency(it[1][0])
    )
    columns, places = _layout(grid.columns(report.results), [each for _, group in sections for each in group])
    problems_of = defaultdict(list)
    for problem in report.problems:
        for case in problem.cases:
            problems_of[case].append(problem)
    page = TEMPLATES.get_template("report.html.j2").render(
        report=report,
        headline=outcome.headline(report),
        answer_heading=failures.answer_heading(report),
        numbers=failures.numbers_of(report),
        results={result.label: result for result in report.results},
        problems_of=problems_of,
        applying=len(outcome.applying(report)),
        verdict_meanings=words().verdicts,
        sections=sections,
        columns=columns,
        places=places,
        facts=grid.run_facts(report),
        full_detail=len(report.results) <= FULL_DETAIL_CASES,
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return printable(page)


def _urgency(scenario: grid.Scenario) -> int:
    return URGENT_FIRST.index(scenario.worst)


def _layout(
    used: list[grid.Column], scenarios: list[grid.Scenario]
) -> tuple[list[grid.Column], dict[grid.Column, str]]:
    """The columns, and each case's CSS `grid-column`. A case with no transport spans its client's columns."""

    def can_span(client: str) -> bool:
        beside = [column for column in used if column[0] == client and column[1]]
        spanning = (it.cases for it in scenarios if (client, None) in it.cases)
        return bool(beside) and not any(cases.keys() & beside for cases in spanning)

    columns = [(client, transport) for client, transport in used if transport or not can_span(client)]
    places = {}
    for column in used:
        covered = [column] if column in columns else [it for it in columns if it[0] == column[0]]
        places[column] = f"{columns.index(covered[0]) + 2}/span {len(covered)}"
    return columns, places
