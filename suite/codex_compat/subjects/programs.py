"""Whether a command names all the code that it runs. In doubt it does not."""

import ast
import re
import sys
from pathlib import Path

_CODE = re.compile(r"\.(py[cz]?|[cm]?[jt]sx?|so|dll|jar|class|node|wasm|lua|rb|php|pl|sh|go|rs|exs?|beam)")
_SETTINGS = re.compile(r"\.(json[c5]?|toml|ya?ml|ini|conf|cfg|env|pem|crt|key)")
_LAUNCHER = re.compile(
    r"(python|pypy|node|nodejs|bun|deno|ruby|perl|php|lua|luajit|java|dotnet|go|cargo|uvx?|npm|npx|pnpm|yarn"
    r"|(ba|da|z)?sh|busybox|env|make|just|task|mise|pixi|tini|docker|podman)[\d.]*"
)
# With any of these, a script can run or read something that it does not import by name.
_PYTHON_LOADS = re.compile(
    r"\b(importlib|runpy|pkgutil|zipimport|site|subprocess|create_subprocess_\w+|ctypes|pickle|marshal|pty"
    r"|__import__|exec[lv]?p?e?|eval|open|read_text|read_bytes|configparser|system|popen|\w*spawn\w*)\b"
)
_NODE_IMPORT = re.compile(r"""\b(?:from|import|require)\s*\(?\s*["']([^"'\n]+)["']""")
_NODE_LOADS = re.compile(r"""\b(import|require)\s*\(\s*[^"'\s]|\b(eval|Function|getBuiltinModule|dlopen)\b""")
_NODE_HARMLESS = re.compile(r"(node:)?(https?2?|net|tls|url|zlib|crypto|util|events|buffer|stream)(/\w+)?")


def is_code(file: Path) -> bool:
    return bool(_CODE.fullmatch(file.suffix))


def is_settings(file: Path) -> bool:
    return file.is_file() and bool(_SETTINGS.fullmatch(file.suffix or file.name))


def is_launcher(program: Path) -> bool:
    return any(_LAUNCHER.fullmatch(path.name) for path in (program, program.resolve()))


def is_native(program: Path) -> bool:
    with program.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def stands_alone(script: Path) -> bool:
    """Whether a Python or Node script uses nothing but its language's standard library."""
    text = script.read_text(encoding="utf-8-sig", errors="replace")
    if script.suffix in (".js", ".mjs", ".cjs"):
        return not _NODE_LOADS.search(text) and all(map(_NODE_HARMLESS.fullmatch, _NODE_IMPORT.findall(text)))
    if script.suffix != ".py" or _PYTHON_LOADS.search(text):
        return False
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):
        return False
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += ["." * node.level + (node.module or "") for node in nodes if isinstance(node, ast.ImportFrom)]
    beside = {path.stem for path in script.resolve().parent.iterdir()}
    return {name.partition(".")[0] for name in names} <= sys.stdlib_module_names - beside
