"""A change to the reference that strands a mutant shows here, long before `nox -s mutants`."""

import subprocess
import sys

import pytest

from codex_compat_reference.gateway import catalog
from tests.mutants.insides import Stale, after, wrapping
from tests.mutants.profiles import ROOT

# Each in a fork, since a fault is never taken out again, and one could hide what the next looks for.
INSTALL_EACH = """
import multiprocessing
from tests.mutants.model import all_mutants

for mutant in all_mutants().values():
    process = multiprocessing.get_context("fork").Process(target=mutant.install, name=mutant.name)
    process.start()
    process.join()
"""


def test_every_mutant_installs():
    done = subprocess.run([sys.executable, "-c", INSTALL_EACH], cwd=ROOT, capture_output=True, text=True)

    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("name", ["gateway.catalog.gone", "gateway.gone.generate", "host.host.Gone.send"])
def test_a_name_that_is_gone_is_named(name):
    with pytest.raises(Stale, match=f"needs {name}, which the reference no longer has"):
        after(name)(print)()


def test_other_parameters_are_named():
    generate = catalog.generate

    with pytest.raises(Stale, match=r"does not take the parameters of gateway\.catalog\.generate"):
        wrapping("gateway.catalog.generate")(lambda original: None)()
    assert catalog.generate is generate
