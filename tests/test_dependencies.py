"""Every package that the product imports is declared, so none is there only by another's grace."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


def canonical(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


def test_every_import_is_declared():
    packages = [ROOT / folder for folder in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]]
    extras = PROJECT["project"].get("optional-dependencies", {}).values()
    declared = {canonical(it) for group in (PROJECT["project"]["dependencies"], *extras) for it in group}
    files = (file for package in packages for file in package.rglob("*.py"))
    names = {name.partition(".")[0] for file in files for name in imported(file)}
    # `compression` is in the standard library from Python 3.14, and `backports` stands in before it.
    names -= {*sys.stdlib_module_names, "compression", "backports", *(package.name for package in packages)}
    sources = packages_distributions()

    assert sorted(name for name in names if not declared & set(map(canonical, sources.get(name, [])))) == []
