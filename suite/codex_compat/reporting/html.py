"""report.html: one file that needs no network, and no script except for its filters."""

import base64
import hashlib
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from codex_compat.reporting import grid, outcome
from codex_compat.reporting.comparison import compare
from codex_compat.reporting.failures import MAX_MESSAGE, reasons
from codex_compat.reporting.text import clipped, printable
from codex_compat.results import Moment, Report

PAGE = Path(__file__).with_name("page")
MAX_MOMENTS = 120
# Past this many cases, passes are shown without their timelines, which keeps the page quick to open.
FULL_DETAIL_CASES = 1000
MAX_OPEN_SCENARIOS = 3


def render_html(report: Report) -> str:
    environment = Environment(
        loader=FileSystemLoader(PAGE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    style, script = ((PAGE / name).read_text(encoding="utf-8") for name in ("report.css", "filters.js"))
    scenarios = grid.scenarios(report.results)
    features = outcome.features(report)
    broken = [it for feature in features for it in scenarios[feature.name] if it.worst in ("fail", "error")]
    page = environment.get_template("report.html.j2").render(
        report=report,
        headline=outcome.headline(report),
        counts=outcome.count(result.verdict for result in report.results),
        features=features,
        titles=outcome.BUILT_IN_FEATURES,
        scenarios=scenarios,
        broken=broken,
        opened={scenario.contract for scenario in broken[:MAX_OPEN_SCENARIOS]},
        columns=grid.columns(report.results),
        facts=grid.run_facts(report),
        full_detail=len(report.results) <= FULL_DETAIL_CASES,
        max_moments=MAX_MOMENTS,
        compare=compare,
        reasons=reasons,
        lanes=_lanes,
        clipped=lambda text: clipped(text, MAX_MESSAGE),
        describe_counts=outcome.describe_counts,
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return printable(page)


def _lanes(timeline: tuple[Moment, ...]) -> dict[str, int]:
    """Each party's place from the left: the client, the subject, then the providers."""
    parties = dict.fromkeys(party for moment in timeline for party in (moment.source, moment.target) if party)
    ordered = sorted(parties, key=lambda party: {"client": 0, "subject": 1}.get(party, 2))
    return {party: place for place, party in enumerate(ordered)}
