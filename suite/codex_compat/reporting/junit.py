"""junit.xml, for the test views of CI services."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from codex_compat.reporting import outcome
from codex_compat.reporting.failures import explanation
from codex_compat.reporting.text import gist, printable
from codex_compat.results.model import Report

# Only a pass is left bare, so nothing else can read as green.
TAGS = {
    "fail": "failure",
    "error": "error",
    "known-failure": "skipped",
    "unsupported": "skipped",
    "not-run": "skipped",
}


def render_junit(report: Report) -> str:
    root = Element("testsuites", name="codex-compat")
    suite = _add(root, "testsuite", name=report.subject.title, timestamp=report.started)
    properties = _add(suite, "properties")
    _add(properties, "property", name="codex", value=report.codex_version)
    _add(properties, "property", name="suite", value=report.suite_version)
    failing = {result.label for result in report.results if outcome.fails_the_run(result, report.fail_on)}
    # A problem that only blocks cases must still show as a failure, once.
    firsts = {next((it for it in problem.cases if it in failing), "") for problem in report.problems}
    for result in report.results:
        case = _add(suite, "testcase", classname=result.feature, name=result.label)
        case.set("time", f"{result.seconds:.3f}")
        if tag := TAGS.get(result.verdict):
            shown = outcome.shown_as(result)
            second = shown == "blocked" and result.label not in firsts and not result.stale
            if tag == "failure" and (second or result.label not in failing):
                tag = "skipped"
            detail = _add(case, tag, message=f"{shown}: {gist(result.message, 300)}")
            detail.text = printable(explanation(result))
    if outcome.exit_code(report) == 2 and suite.find("testcase/error") is None:
        case = _add(suite, "testcase", classname="codex-compat", name="the run as a whole")
        _add(case, "error", message=outcome.headline(report).sentence).text = printable(report.error or "")
    for element in (root, suite):
        element.set("time", f"{report.seconds:.3f}")
        element.set("tests", str(len(suite.findall("testcase"))))
        for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            element.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    return SubElement(parent, tag, {name: printable(value) for name, value in attributes.items()})
