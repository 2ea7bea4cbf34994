"""report.html in a real browser, wide and narrow, and without its evidence folder."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from codex_compat.results.model import Moment
from tests.reporting.samples import case, failed, fault, run_of, saved

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
QUIET = ["--disable-quic", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
RERUN = (
    "codex-compat verify --target 'my gateway.toml' -k CL02.a-long-name-that-must-wrap-on-a-phone:codex:http"
)
HEADER = fault(
    "renamed headers.openai-model", severity="minor", sent="openai-model: x", arrived="llm-model: x"
)
RUN = run_of(
    failed(
        "CL02.a-long-name-that-must-wrap-on-a-phone",
        fault("history-lost compacted history", message="drops <img src=x>" + "x" * 300),
        expected=("1 user ASK-1", "2 assistant ANSWER-1"),
        seen=("1 user ASK-1", "added by the gateway: [history omitted]"),
        evidence="evidence/a",
        rerun=RERUN,
    ),
    failed("CL02.needs-compaction", fault("history-lost compacted history", premise=True)),
    failed(
        "WIRE.headers",
        HEADER,
        fault("lost headers.x-turn", severity="minor", sent="state-1"),
        client="scripted",
    ),
    failed(
        "WIRE.leaving",
        "not-cancelled in mid-stream",
        transport="websocket",
        timeline=(
            Moment(0, "client", "subject", "frame, model gpt-6"),
            Moment(1, "client", "subject", "the client leaves", deciding=True),
        ),
    ),
    *(
        case("TR05.b", client=it, transport=way, claim="A seal keeps its `id`, and <b> is text.")
        for it in ("codex", "scripted")
        for way in ("http", "websocket")
    ),
    case("MO01.c", "unsupported", unclaimed=("models-dev",), transport=None),
)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    page = saved(tmp_path_factory.mktemp("run"), RUN) / "report.html"
    return page.rename(tmp_path_factory.mktemp("alone") / "sent.html").as_uri()


@pytest.fixture(scope="module", params=[1280, 360])
def window(browser, request):
    size = {"width": request.param, "height": 800}
    with browser.new_context(viewport=size, permissions=["clipboard-read", "clipboard-write"]) as context:
        yield context


@pytest.fixture
def page(window, address):
    errors = []
    with window.new_page() as page:
        page.on("pageerror", errors.append)
        page.on("console", lambda message: errors.append(message.text))
        page.goto(address)
        yield page
    assert not errors


def shown(page, selector):
    return page.locator(f"{selector}:visible")


def scenarios(page):
    return shown(page, ".scenario > summary > b").all_text_contents()


def test_it_opens_with_the_answer_and_the_worst_problem(page):
    expect(page.locator("#abilities")).to_be_in_viewport()
    expect(page.locator("#abilities .can-no")).to_contain_text("continue a compacted thread")
    expect(page.locator("#unproven")).to_contain_text("1 case that a problem blocked")
    expect(page.locator("#shown-cases")).to_have_text("8")
    assert shown(page, ".severity").all_text_contents() == ["critical", "minor", "minor"]
    expect(page.locator("#feature-TR05 h3")).to_contain_text("Compaction TR05")
    expect(shown(page, ".problem .lost")).to_have_text("2 assistant ANSWER-1")
    expect(shown(page, ".problem .added")).to_contain_text("[history omitted]")

    page.evaluate("document.querySelectorAll('details').forEach((it) => (it.open = true))")

    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth && !document.images.length")


def test_a_case_shows_both_sides_its_deciding_step_and_our_words(page):
    page.locator(".cell[data-case='WIRE.headers:scripted:http']").click()
    page.locator(".cell[data-case='WIRE.leaving:codex:websocket']").click()
    page.locator("[id='TR05.b'] > summary > b").click()

    sides = ["openai-model: x", "llm-model: x", "state-1", "nothing"]
    assert shown(page, ".case .sides td").all_text_contents() == sides
    expect(shown(page, ".case .deciding")).to_contain_text("the client leaves")
    expect(page.locator("[id='TR05.b'] .claim code")).to_have_text("id")
    expect(page.locator("[id='TR05.b'] .claim")).to_contain_text("<b> is text")
    expect(shown(page, "[id='TR05.b'] > .terms")).to_contain_text("seal: encrypted history")


def test_the_address_follows_what_is_open_and_brings_it_back(page, address):
    problem = page.locator(".problem", has_text="The provider goes on")
    problem.locator("summary").click()
    assert page.url == f"{address}#{problem.get_attribute('id')}"
    problem.locator("summary").click()
    assert page.url == address

    page.locator(".cell[data-case='TR05.b:scripted:websocket']").click()
    link = page.url
    page.goto("about:blank")
    page.goto(link)

    assert link == f"{address}#TR05.b:scripted:websocket"
    expect(shown(page, ".case[open]")).to_have_attribute("id", "TR05.b:scripted:websocket")
    expect(shown(page, ".case[open]")).to_be_in_viewport()


def test_links_work_under_any_filter(page, address):
    page.locator("label.pass").click()
    expect(shown(page, ".problem")).to_have_count(0)

    page.locator("#abilities .can-no a").click()
    expect(page.locator(".problem.linked")).to_be_in_viewport()
    page.get_by_role("link", name="CL02.needs-compaction").click()
    expect(page.locator(".case.linked .causes")).to_contain_text("Blocked by problem 1")

    page.goto(f"{address}?text=nothing+has+this#WIRE.headers:scripted:http")
    expect(page.locator(".case.linked .sides")).to_be_in_viewport()


def test_counts_follow_the_filters_and_back_restores_them(page):
    def counts():
        return shown(
            page, "#shown-problems, #shown-cases, label.pass .count, #feature-TR05 h3 [data-verdict]"
        )

    page.get_by_label("Transport").select_option("websocket")
    page.get_by_role("searchbox").press_sequentially("codex")
    expect(counts()).to_have_text(["1", "1 of 3", "2 of 8", "1 pass"])

    page.get_by_role("button", name="Clear filters").click()
    expect(counts()).to_have_text(["4", "3", "8", "4 pass"])

    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("codex")
    expect(counts()).to_have_text(["1", "1 of 3", "2 of 8", "1 pass"])
    page.go_back()
    expect(counts()).to_have_text(["2", "1 of 3", "3 of 8", "2 pass"])


def test_search_covers_titles_messages_values_transports_and_case_names(page):
    for text, found in {
        "provider goes on": ["WIRE.leaving"],
        "DROPS": ["CL02.a-long-name-that-must-wrap-on-a-phone"],
        "llm-model": ["WIRE.headers"],
        "WebSocket": ["TR05.b", "WIRE.leaving"],
        "WIRE.headers [scripted, http]": ["WIRE.headers"],
        "TR05.b:codex:http": ["TR05.b"],
        "model catalog": ["MO01.c"],
        "nowhere": [],
    }.items():
        page.get_by_role("searchbox").fill(text)
        assert sorted(scenarios(page)) == found, text
    expect(page.locator("#nothing")).to_be_visible()


def test_the_keyboard_reaches_the_copy_button(page):
    page.locator(".problem[open] > summary").focus()
    for _ in range(3):
        page.keyboard.press("Tab")
        if page.locator(".copy:focus").count():
            break
    page.keyboard.press("Enter")

    expect(page.locator(".copy:focus")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == RERUN


@pytest.mark.parametrize(
    ("others", "place"),
    [
        ([case("CL02.b"), case("CL02.b", transport="websocket")], "2/span 2"),
        ([case("MO01.a")], "3/span 1"),
        ([case("CL02.b", client="scripted")], "2/span 1"),
    ],
)
def test_a_case_without_a_transport_spans_its_clients_columns_where_they_are_free(tmp_path, others, place):
    page = (
        saved(tmp_path, run_of(case("MO01.a", "fail", transport=None), *others)) / "report.html"
    ).read_text()

    assert f'class="cell fail" style="grid-column:{place}"' in page


def test_the_page_loads_nothing(tmp_path):
    page = (saved(tmp_path, RUN) / "report.html").read_text()

    assert "default-src 'none'" in page
    assert not re.search(r"https?://|url\(|@import", page)
