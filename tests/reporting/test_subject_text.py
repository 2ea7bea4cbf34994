"""Markup and control characters from a subject stay text."""

from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace

from codex_compat.reporting.comparison import MATCHED_LINES, diff_lines
from codex_compat.reporting.terminal import print_result, print_summary
from codex_compat.results.model import Moment
from tests.reporting.samples import BUILD, case, command, run_of, saved

HOSTILE = (
    '"></script><img src=x onerror=alert(1)> ]]> | ![a](b) \x1b[2J\x00\u202e\ud800\r'
    "\n```\n<img src=y>\n::error::x ##[error]"
)
FAILURE = case(
    "CL02.a",
    "fail",
    HOSTILE,
    claim=HOSTILE,
    expected=(HOSTILE,),
    seen=("x" + HOSTILE,),
    timeline=(Moment(0, HOSTILE, "subject", HOSTILE),),
    notes={HOSTILE: HOSTILE},
    known={HOSTILE: HOSTILE},
    rerun=HOSTILE,
)
RUN = run_of(FAILURE, subject=replace(BUILD, version=HOSTILE), error=HOSTILE, selection=HOSTILE)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    run = saved(tmp_path_factory.mktemp("run"), RUN)
    command("record", run, "--out", run / "record")
    command("matrix", run, "--out", run)
    return run


@pytest.mark.parametrize("name", ["report.html", "report.md", "record/record.md", "matrix.md"])
def test_in_pages(folder, name):
    text = (folder / name).read_bytes().decode()
    page = Page(text if name.endswith("html") else MarkdownIt().enable("table").render(text))

    assert "img" not in page.tags
    assert page.tags.count("script") == name.endswith("html")
    assert "<img src=x onerror=alert(1)> ]]> | ![a](b) \\x1b[2J" in page.text
    assert not set(text) & set("\x1b\x00\u202e\r")


def test_in_xml(folder):
    assert "<img src=y>" in ElementTree.parse(folder / "junit.xml").find(".//failure").text


def test_in_the_terminal(capsys):
    print_result(replace(FAILURE, verdict="not-run"))
    print_summary(RUN, None)

    shown = capsys.readouterr().out
    assert "\\x1b[2J\\x00\\u202e\\ud800\\r" in shown
    assert not set(shown) & set("\x1b\x00\u202e\r")
    assert "##[" not in shown and not any(line.lstrip().startswith("::") for line in shown.split("\n"))


def test_a_diff_ignores_renumbering():
    assert diff_lines(["1 a", "2 b", "3 c"], ["1 a", "2 c", "3 d"]) == ["  1 a", "- 2 b", "  2 c", "+ 3 d"]


def test_a_difference_past_the_matched_lines_still_shows():
    same = [f"line {number}" for number in range(MATCHED_LINES)]

    assert diff_lines([*same, "lost"], same)[-1] == "- lost"
