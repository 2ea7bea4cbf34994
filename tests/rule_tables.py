"""`nox -s docs` fills in which contracts check each rule, from their `rules=`.

A rule is a row of a table in docs/ that starts with its id in bold, under a last column "Contracts".
"""

import re
from collections import defaultdict
from pathlib import Path

from codex_compat.runner.discovery import discover

DOCS = Path(__file__).parents[1] / "docs"
# The last cell of a rule that no contract can check starts like this, and gives the reason.
UNCHECKED = "Unchecked: "

_TABLE = re.compile(r"^\|.*\| Contracts \|\n(?:\|.*\n)+", re.MULTILINE)
_ROW = re.compile(r"^(\| \*\*(?P<rule>[\w-]+)\*\* .*\|)(?P<cell>[^|]*)\|$", re.MULTILINE)


def declared_rules():
    """Each contract's rules."""
    return {case.contract: case.rules for case in discover().cases.values()}


def pages():
    return {page: page.read_text(encoding="utf-8") for page in sorted(DOCS.glob("*.md"))}


def rules_in(text):
    """Each rule of a page, with its last cell."""
    return [
        (row["rule"], row["cell"].strip()) for table in _TABLE.findall(text) for row in _ROW.finditer(table)
    ]


def filled(text, declared):
    checking = defaultdict(list)
    for contract, rules in sorted(declared.items()):
        for rule in rules:
            checking[rule].append(f"`{contract}`")

    def row(found):
        cell = found["cell"].strip()
        return f"{found[1]} {', '.join(checking[found['rule']]) or cell * cell.startswith(UNCHECKED)} |"

    return _TABLE.sub(lambda table: _ROW.sub(row, table[0]), text)


if __name__ == "__main__":
    declared = declared_rules()
    for page, text in pages().items():
        page.write_text(filled(text, declared), encoding="utf-8")
