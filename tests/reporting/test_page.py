"""report.html in a real browser."""

import json
import os
import re
import shutil
import subprocess

import pytest

from codex_compat.results.model import Moment
from tests.reporting.samples import case, run_of, saved

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
QUIET = (
    "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
)
RUN = run_of(
    case(
        "CL02.a-long-contract-name-that-must-wrap-on-a-phone",
        "fail",
        "drops <img src=x>" + "x" * 300,
        expected=("1 user ASK-1", "2 assistant ANSWER-1"),
        seen=("1 user ASK-1",),
        timeline=(Moment(0, "client", "subject", "turn"), Moment(1, "relay", "subject", "completed")),
    ),
    *(
        case("TR05.b", client=it, transport=way)
        for it in ("codex", "scripted")
        for way in ("http", "websocket")
    ),
)
# The page runs in a frame of the wanted width, under its own content security policy.
DRIVER = """
<iframe src="report.html" style="width: WIDTHpx; height: 800px"></iframe><pre></pre>
<script>
onload = () => {
  const page = frames[0].document, form = page.forms[0], seen = {};
  const visible = (selector) => [...page.querySelectorAll(selector)].filter((it) => it.checkVisibility());
  const change = (field, value) => {
    field.value = value;
    field.dispatchEvent(new Event("input", { bubbles: true }));
    return visible(".scenario").map((it) => it.id.slice(0, 4));
  };
  seen.verdict = page.querySelector("h1 .word").textContent;
  seen.lost = visible(".lost").map((it) => it.textContent);
  seen.overflows = page.documentElement.scrollWidth > page.documentElement.clientWidth;
  seen.images = page.images.length;
  seen.searched = change(form.text, "DROPS");
  change(form.text, "");
  seen.overWebSocket = change(form.transport, "websocket");
  change(form.transport, "");
  form.querySelector("[value=pass]").click();
  seen.passing = visible(".scenario").map((it) => it.id);
  page.querySelector('[id="TR05.b"] .cell[data-case="4"]').click();
  seen.opened = visible(".case[open]").map((it) => `${it.dataset.client} ${it.dataset.transport}`);
  document.querySelector("pre").textContent = JSON.stringify(seen);
};
</script>
"""


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_fits_and_filters(tmp_path, width):
    (saved(tmp_path, RUN) / "driver.html").write_text(DRIVER.replace("WIDTH", str(width)))
    flags = ["--headless", "--disable-gpu", *QUIET.split(), "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += [f"--user-data-dir={tmp_path / 'browser'}", "--allow-file-access-from-files", "--dump-dom"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)

    done = subprocess.run(
        [CHROMIUM, *flags, (tmp_path / "driver.html").as_uri()], capture_output=True, text=True, timeout=120
    )

    found = re.search("<pre>(.+)</pre>", done.stdout)
    assert found, done.stderr
    assert json.loads(found[1]) == {
        "verdict": "Failed",
        "lost": ["2 assistant ANSWER-1"],
        "overflows": False,
        "images": 0,
        "searched": ["CL02"],
        "overWebSocket": ["TR05"],
        "passing": ["TR05.b"],
        "opened": ["scripted websocket"],
    }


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
