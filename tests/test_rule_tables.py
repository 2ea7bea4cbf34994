import json

import pytest

from tests.rule_tables import UNCHECKED, filled, pages, rules_in
from tests.running import compat

ROWS = [row for text in pages().values() for row in rules_in(text)]


@pytest.fixture(scope="module")
def declared(tmp_path_factory):
    listed = compat(tmp_path_factory.mktemp("rules"), "list", "--json").output
    return {case["contract"]: case["rules"] for case in map(json.loads, listed.splitlines())}


def test_the_tables_are_current(declared):
    stale = [page.name for page, text in pages().items() if filled(text, declared) != text]
    assert stale == [], "Run: nox -s docs"


def test_every_contract_declares_a_rule(declared):
    assert [contract for contract, rules in declared.items() if not rules] == []


def test_every_declared_rule_is_stated_once(declared):
    stated = [rule for rule, _ in ROWS]
    assert sorted({rule for rules in declared.values() for rule in rules if stated.count(rule) != 1}) == []


def test_every_rule_is_checked_or_says_why_not(declared):
    checked = {rule for rules in declared.values() for rule in rules}
    assert [rule for rule, cell in ROWS if rule not in checked and not cell.startswith(UNCHECKED)] == []


def test_filling_follows_the_declarations():
    head = "| Rule | Contracts |\n|---|---|\n"
    other = "\n| Word | Meaning |\n|---|---|\n| **A1** x | y |\n"
    rows = "| **A1** One | `OLD.x` |\n| **A2** Two | `OLD.y` |\n| **A3** Three | Unchecked: unseen |\n"

    text = filled(head + rows + other, {"NEW.b": ["A1"], "NEW.a": ["A1"]})

    assert rules_in(text) == [("A1", "`NEW.a`, `NEW.b`"), ("A2", ""), ("A3", "Unchecked: unseen")]
    assert text.endswith(other)
