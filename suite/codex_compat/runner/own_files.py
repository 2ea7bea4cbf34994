"""The user's `contracts` folders: which files in them count, and what reading those reveals."""

import ast
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from codex_compat.errors import HarnessError
from codex_compat.packages import CONTRACTS_PACKAGE
from codex_compat.profiles.model import Target
from codex_compat.runner.declaration import CONTRACT_ID
from codex_compat.runner.signs import may_hold_contracts, source_of
from codex_compat.subjects.digests import walk

USER_FOLDER = "contracts"

_FIXTURES = {"client", "codex", "gateway", "host", "official", "relay", "scenario", "scripted", "snapshot"}
_IMPORT = re.compile(r"^[ \t]*(?:from\s+([\w.]+)\s+)?import\s+(\([^)]*|.*)", re.MULTILINE)

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def own_folders(target: Target | None = None) -> list[Path]:
    """The one beside the profile, wherever the run starts, and the one here."""
    beside = [] if target is None or target.built_in else [target.file.parent]
    places = [place / USER_FOLDER for place in (*beside, Path.cwd())]
    for place in places:
        _refuse_unreadable(place)
    return list(dict.fromkeys(place.resolve() for place in places if place.is_dir() and files_in(place)))


def files_in(folder: Path) -> list[Path]:
    """The contracts, helpers and snapshots. In this project's checkout that is none."""
    found = walk(folder, (CONTRACTS_PACKAGE, "node_modules", "site-packages"), passing=_refuse_unreadable)
    return [path for path in found if path.suffix == ".py" or path.match("snapshots/*.txt")]


def modules_in(folder: Path) -> list[Path]:
    """A file counts by its content, so no name hides a contract, and no unrelated script is run."""
    sources = {path: source_of(path) for path in files_in(folder) if path.suffix == ".py"}
    imported = {
        path: {name for parts in _IMPORT.findall(text) for name in re.findall(r"\w+", " ".join(parts))}
        for path, text in sources.items()
    }
    found = added = set(filter(may_hold_contracts, sources))
    while added:
        helpers = {path.parent.name if path.stem == "__init__" else path.stem for path in added}
        added = {path for path in sources if path not in found and imported[path] & helpers}
        found = found | added
    # One file may be reached through several links.
    return sorted({path.resolve(): path for path in sorted(found, reverse=True)}.values())


def faults(modules: Sequence[Path], declared: set[str]) -> Iterator[str]:
    """What reads as a contract or a check in these files, and is none. `declared` are the ids that loading gave."""
    try:
        trees = {path: ast.parse(path.read_bytes(), path) for path in modules}
    except (SyntaxError, ValueError) as error:
        raise HarnessError(f"Cannot load a file among the contracts: {error}") from None
    nodes = [(path, node) for path, tree in trees.items() for node in ast.walk(tree)]
    functions = [(path, node) for path, node in nodes if isinstance(node, _Function)]
    used = {getattr(node, "id", None) or getattr(node, "attr", None) for _, node in nodes}
    used |= {node.name for _, node in nodes if isinstance(node, ast.alias)}
    for path, node in nodes:
        if isinstance(node, ast.Assert) and isinstance(node.test, ast.Tuple) and node.test.elts:
            yield f"The `assert` at {path}:{node.lineno} tests a tuple, so it cannot fail. Drop the parentheses."
    for path, function in functions:
        place = f"{path}:{function.lineno}"
        for contract in set(_ids_above(function)) - declared:
            yield f"{contract} at {place} is never declared, since loading the file does not reach it."
        if function.name not in used and _reads_as_story(function) and not _has_own_fixtures(function, path):
            yield f"{function.name} at {place} takes a contract's fixtures, but lacks the @contract decorator."


def rival_helpers(modules: Mapping[Path, Sequence[Path]]) -> Iterator[str]:
    """Python loads one module of a name, so one folder's contracts would get the other's helper."""
    for file in (file for files in modules.values() for file in files):
        rivals = [path for folder in modules if (path := folder / file.name).is_file()]
        if (
            file in rivals
            and len(set(map(source_of, rivals))) > 1
            and file.stem in sys.modules.keys() - {"conftest"}
        ):
            yield f"{' and '.join(map(str, rivals))} are imported under one name. Rename one."


def _ids_above(function: _Function) -> Iterator[str]:
    for decorator in function.decorator_list:
        match decorator:
            case ast.Call(func=name, args=[ast.Constant(value=str(text)), *_]):
                if CONTRACT_ID.fullmatch(text) and "contract" in ast.unparse(name).lower():
                    yield text


def _reads_as_story(function: _Function) -> bool:
    taken = {each.arg for each in (*function.args.args, *function.args.kwonlyargs)} - {"self"}
    if any("mark." not in ast.unparse(decorator) for decorator in function.decorator_list):
        return False
    if function.name.startswith("test"):
        return bool(taken & _FIXTURES)
    returns = any(isinstance(node, ast.Return) and node.value for node in ast.walk(function))
    public_coroutine = isinstance(function, ast.AsyncFunctionDef) and not function.name.startswith("_")
    whole = bool(taken & {"gateway", "host"}) and taken <= _FIXTURES
    return public_coroutine and whole and bool(ast.get_docstring(function)) and not returns


def _has_own_fixtures(function: _Function, path: Path) -> bool:
    """A project's other tests may well have a `gateway` or a `client` of their own."""
    near = "\n".join(map(source_of, [path, *(folder / "conftest.py" for folder in path.parents)]))
    taken = {each.arg for each in (*function.args.args, *function.args.kwonlyargs)} & _FIXTURES
    return all(re.search(rf"\bdef {name}\(", near) for name in taken)


def _refuse_unreadable(path: Path) -> None:
    # An editor's lock file is a hidden link to nothing.
    if path.name.startswith("."):
        return
    if path.is_symlink() and not path.exists() and path.suffix in ("", ".py"):
        raise HarnessError(f"{path} is a link to nothing, so any contracts behind it would not run.")
    if path.is_dir() and not os.access(path, os.R_OK | os.X_OK):
        raise HarnessError(f"{path} may not be read, so any contracts in it would not run.")
