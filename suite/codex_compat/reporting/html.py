"""report.html: one file that needs no network, and no script except for its filters."""

import base64
import hashlib
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from codex_compat.reporting import grid, outcome
from codex_compat.reporting.comparison import compare
from codex_compat.reporting.failures import MAX_MESSAGE, reasons
from codex_compat.reporting.text import clipped, gist, printable
from codex_compat.results.model import Moment, Report

PAGE = Path(__file__).with_name("page")
MAX_MOMENTS = 120
# Past this many cases, passes are shown without their timelines, which keeps the page quick to open.
FULL_DETAIL_CASES = 1000
MAX_OPEN_SCENARIOS = 3
URGENT_FIRST = ("fail", "error", "known-failure", "pass", "not-run", "unsupported")
TEMPLATES = Environment(
    loader=FileSystemLoader(PAGE),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_html(report: Report) -> str:
    style, script = ((PAGE / name).read_text(encoding="utf-8") for name in ("report.css", "filters.js"))
    features = outcome.features(report)
    groups = {name: sorted(group, key=_urgency) for name, group in grid.scenarios(report.results).items()}
    # What needs attention comes first, among features as within each.
    sections = sorted(((it.name, groups[it.name]) for it in features), key=lambda it: _urgency(it[1][0]))
    scenarios = [scenario for _, group in sections for scenario in group]
    broken = [scenario for scenario in scenarios if scenario.worst in ("fail", "error")]
    columns, places = _layout(grid.columns(report.results), scenarios)
    page = TEMPLATES.get_template("report.html.j2").render(
        report=report,
        headline=outcome.headline(report),
        counts=outcome.count(result.verdict for result in report.results),
        features=features,
        titles=outcome.BUILT_IN_FEATURES,
        sections=sections,
        broken=broken,
        opened={scenario.contract for scenario in broken[:MAX_OPEN_SCENARIOS]},
        columns=columns,
        places=places,
        facts=grid.run_facts(report),
        full_detail=len(report.results) <= FULL_DETAIL_CASES,
        max_moments=MAX_MOMENTS,
        compare=compare,
        reasons=reasons,
        gist=gist,
        lanes=_lanes,
        clipped=lambda text: clipped(text, MAX_MESSAGE),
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


def _lanes(timeline: tuple[Moment, ...]) -> dict[str, int]:
    """Each party's place from the left: the client, the subject, then the providers."""
    parties = dict.fromkeys(party for moment in timeline for party in (moment.source, moment.target) if party)
    ordered = sorted(parties, key=lambda party: {"client": 0, "subject": 1}.get(party, 2))
    return {party: place for place, party in enumerate(ordered)}
