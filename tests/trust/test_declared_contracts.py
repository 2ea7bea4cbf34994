"""A declared contract runs, or the run stops and says why. Each one here fails when it runs."""

import textwrap

import pytest

from codex_compat.errors import HarnessError
from codex_compat.runner import own_files
from tests.running import compat, plain_pytest, verify

IMPORT = "import pytest\nfrom codex_compat.api import contract\n"
STORY = 'async def test_it(gateway):\n    "It holds."\n    assert False, "It" + " ran."\n'
FAILS = f'@contract("OWN.fails", transports=None)\n{STORY}'
PASSES = (
    FAILS.replace("fails", "passes")
    .replace("None", "None, reaches_provider=False")
    .replace("assert False", "assert gateway")
)
RAN, DROPPED = "It ran.", "would not run"
BY_FIXTURE = "@pytest.fixture\ndef mine(host): ...\n" + FAILS.replace("(gateway", "(mine")
DESELECTS = "def pytest_collection_modifyitems(items):\n    items[:] = [it for it in items if 'fails' not in it.name]\n"


def inside(block, text=FAILS):
    return f"{IMPORT}{block}\n{textwrap.indent(text, '    ')}"


WAYS = {
    "repeated name": ({"test_a.py": IMPORT + FAILS + PASSES.replace("passes", "too")}, DROPPED),
    "loop": ({"test_a.py": inside("for n in 'ab':", FAILS.replace('"OWN.fails"', '"OWN.x" + n'))}, DROPPED),
    "class": ({"test_a.py": inside("class Mine:", FAILS.replace("(gateway", "(self, gateway"))}, "top level"),
    "nested": ({"test_a.py": inside("def unused():")}, "never declared"),
    "no at sign": ({"test_a.py": IMPORT + FAILS[1:]}, DROPPED),
    "no decorator": ({"test_a.py": STORY}, "gateway|@contract"),
    "no decorator or test_": (
        {"test_a.py": IMPORT + STORY.replace("test_it", "story") + PASSES.replace("passes", "too")},
        "@contract",
    ),
    "through a helper": ({"common.py": IMPORT, "billing.py": "from common import *\n" + FAILS}, RAN),
    "in a helper": ({"common.py": IMPORT + FAILS, "test_a.py": "from common import *\n"}, RAN),
    "in conftest": ({"conftest.py": IMPORT + FAILS}, DROPPED),
    "ignored": ({"test_a.py": IMPORT + FAILS, "conftest.py": "collect_ignore = ['test_a.py']"}, RAN),
    "deselected": ({"test_a.py": IMPORT + FAILS, "conftest.py": DESELECTS}, RAN),
    "bare decorator": ({"test_a.py": f"{IMPORT}@contract\n{STORY}"}, "needs an id"),
    "two decorators": ({"test_a.py": f'{IMPORT}@contract("OWN.twice")\n{FAILS}'}, "shares its function"),
    "one id in a loop": ({"test_a.py": inside("for n in 'ab':")}, DROPPED),
    "assert on a tuple": (
        {"test_a.py": IMPORT + FAILS.replace("assert False,", "assert (False, 1),")},
        "cannot fail",
    ),
    "deleted": ({"test_a.py": f"{IMPORT}{FAILS}del test_it"}, DROPPED),
    "module is no test": ({"test_a.py": f"{IMPORT}{FAILS}__test__ = False"}, DROPPED),
    "module exits": ({"test_a.py": f"{IMPORT}{FAILS}raise SystemExit(0)"}, "exits as it is loaded"),
    "host by a fixture": ({"test_a.py": IMPORT + BY_FIXTURE}, "Name `host`"),
    "xfail": ({"test_a.py": f"{IMPORT}pytestmark = pytest.mark.xfail\n{FAILS}"}, RAN),
    "module skips": (
        {"test_a.py": f"{IMPORT}pytest.importorskip('nope')\n{FAILS}"},
        "skips itself|never declared",
    ),
    "typo in needs": ({"test_a.py": IMPORT + FAILS.replace("None", "None, needs=['restor']")}, "'restore'"),
}


def project_with(folder, files):
    for name, text in {"test_passes.py": IMPORT + PASSES, **files}.items():
        (file := folder / "contracts" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return folder


@pytest.mark.parametrize(("files", "signs"), WAYS.values(), ids=WAYS)
def test_under_verify(tmp_path, files, signs):
    run = verify(project_with(tmp_path, files), "-k", "OWN.", "-n", 1)

    assert run.status and any(sign in run.output for sign in signs.split("|")), run.output


@pytest.mark.parametrize("way", ["repeated name", "through a helper", "in a helper", "in conftest"])
def test_under_plain_pytest(tmp_path, way):
    files, signs = WAYS[way]
    done = plain_pytest(project_with(tmp_path, files), "contracts", "-o", "pythonpath=contracts")

    assert done.returncode and any(sign in done.stdout for sign in signs.split("|")), done.stdout


def test_plain_pytest_may_choose_one_contract_of_a_file(tmp_path):
    project_with(tmp_path, {"test_passes.py": IMPORT + PASSES + FAILS.replace("test_it", "test_other")})

    assert plain_pytest(tmp_path, "contracts/test_passes.py::test_it").returncode == 0


def test_list_stops_too_and_so_does_an_optimising_python(tmp_path):
    optimised = compat(project_with(tmp_path, {}), "list", env={"PYTHONOPTIMIZE": "1"})
    shadowed = compat(project_with(tmp_path, WAYS["repeated name"][0]), "list")

    assert optimised.status == 2 and "PYTHONOPTIMIZE" in optimised.output
    assert shadowed.status == 2 and "OWN.fails is declared" in shadowed.output


@pytest.mark.parametrize("jobs", [1, 2])
def test_contracts_load_from_both_folders_through_links_and_odd_paths(tmp_path, jobs):
    here = project_with(tmp_path / "app [v2]", {"deploy.py": "raise SystemExit('not a contract')"})
    beside = here / "a::b"
    project_with(
        tmp_path / "linked", {"test_passes.py": IMPORT + FAILS.replace("(gateway", "(gateway, mine")}
    )
    (beside / "contracts").mkdir(parents=True)
    (beside / "contracts/link").symlink_to(tmp_path / "linked/contracts")
    (beside / "contracts/conftest.py").write_text("import pytest\n@pytest.fixture\ndef mine(): ...")
    for folder in (here, beside):
        (folder / "conftest.py").write_text("raise SystemExit('for the other tests')")
    compat(beside, "init")

    choice = ("--target", "a::b/codex-compat.toml", "-k", "OWN.", "-n", jobs)
    run = verify(here, *choice, env={"PYTEST_PLUGINS": "not_installed"})

    verdicts = {it["contract"]: it["verdict"] for it in run.results if it["contract"].startswith("OWN.")}
    assert verdicts == {"OWN.passes": "pass", "OWN.fails": "fail"}, run.output


def test_a_link_to_nothing_stops_the_run(tmp_path):
    (project_with(tmp_path, {}) / "contracts/.#test_passes.py").symlink_to("an editor's lock")
    (tmp_path / "contracts/shared").symlink_to("../moved")

    with pytest.raises(HarnessError, match="shared is a link to nothing"):
        own_files.modules_in(tmp_path / "contracts")


def test_what_only_resembles_a_dropped_contract_stops_nothing(tmp_path):
    files = {
        "test_again.py": "from test_passes import test_it as test_imported",
        "steps.py": f'{IMPORT}async def ask(gateway):\n    "A step."\n',
        "test_uses.py": "from steps import ask\ndef test_unit(tmp_path): assert False",
        "pact/conftest.py": "import pytest\n@pytest.fixture\ndef gateway(): ...",
        "pact/test_theirs.py": "async def test_theirs(gateway): assert False",
    }

    run = verify(project_with(tmp_path, files), "-k", "OWN.", "--require", "OWN")

    assert (run.status, len(run.having("pass"))) == (0, 1), run.output
