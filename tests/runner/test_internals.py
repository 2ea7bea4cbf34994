"""Each use of a library's private parts still does what it is there for."""

from tests.running import plain_pytest

PLUGIN = """
import types, pytest
from codex_compat.runner import internals

offered = types.ModuleType("offered")
offered.extra = pytest.fixture(name="extra")(lambda: 7)

def pytest_addoption(parser):
    parser.addini("colour", "")

def pytest_configure(config):
    internals.set_ini(config, "colour", "blue")

def pytest_collectstart(collector):
    if collector.name == "inner":
        internals.load_no_conftest_above(collector.config, collector.path / "deep")
    if collector.name == "test_a.py":
        internals.offer_fixtures(collector, offered)

def pytest_runtestloop(session):
    for item in session.items:
        internals.run_alone(item)
    return True
"""


def run(folder, files, *arguments):
    for name, text in {"using.py": PLUGIN, **files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return plain_pytest(folder, "-p", "using", *arguments).stdout


def test_fixtures_settings_and_conftests(tmp_path):
    files = {
        "test_a.py": "def test_it(extra, pytestconfig): assert (extra, pytestconfig.getini('colour')) == (7, 'blue')",
        "test_b.py": "def test_it(request): request.getfixturevalue('extra')",
        "inner/conftest.py": "raise SystemExit('loaded')",
    }

    output = run(tmp_path, files)

    assert "1 failed, 1 passed" in output and "FAILED test_b.py" in output, output


def test_a_session_fixture_outlasts_tests_that_run_alone(tmp_path):
    conftest = "import pytest\n@pytest.fixture(scope='session')\ndef seen(): return []"
    test = "def test_it(seen):\n    seen.append(1)\n    assert len(seen) == {}"

    output = run(
        tmp_path, {"conftest.py": conftest, "test_c.py": test.format(1), "test_e.py": test.format(2)}
    )

    assert "2 passed" in output, output


def test_a_snapshot_that_is_never_updated_tells_its_comparisons(tmp_path):
    test = """
from codex_compat.runner import internals

def test_it(snapshot):
    fixed = internals.never_updated(snapshot)
    assert fixed != "text"
    [comparison] = internals.comparisons(fixed)
    assert (comparison.success, comparison.recalled_data) == (False, None)
"""

    assert "1 passed" in run(tmp_path, {"test_d.py": test}, "--snapshot-update")
    assert not list(tmp_path.rglob("*.ambr"))
