import json
import re
from pathlib import Path

from tests.running import compat


def test_the_page_names_every_wire_contract_and_no_unknown_one(tmp_path):
    contracts = {
        json.loads(line)["contract"] for line in compat(tmp_path, "list", "--json").output.splitlines()
    }
    table = Path("docs/wire-contracts.md").read_text().split("|---|---|")[1].split("\n\n")[0]

    named = {name if "." in name else f"WIRE.{name}" for name in re.findall(r"`(.+?)`", table)}

    assert named - contracts == set()
    assert {name for name in contracts if name.startswith("WIRE.")} - named == set()
