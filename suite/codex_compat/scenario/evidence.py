"""What is kept of a failed scenario."""

from collections.abc import Mapping
from pathlib import Path

import orjson

from codex_compat.scenario.redaction import Redactor
from codex_compat.scenario.traffic import Traffic


def write_evidence(folder: Path, traffic: Traffic, logs: Mapping[str, str], redactor: Redactor) -> None:
    exchanges = [
        {
            **exchange.as_json(),
            "from": "client" if exchange in traffic.direct else "subject",
            "headers": {str(name): value for name, value in exchange.headers.items()},
            "body": exchange.body,
        }
        for exchange in sorted(traffic.exchanges + traffic.direct, key=lambda exchange: exchange.at)
    ]
    documents = {"client.json": [vars(call) for call in traffic.calls], "providers.json": exchanges}
    folder.mkdir(parents=True, exist_ok=True)
    for name, document in documents.items():
        (folder / name).write_bytes(orjson.dumps(redactor.json(document), option=orjson.OPT_INDENT_2))
    for name, text in logs.items():
        (folder / name).write_text(redactor.text(text), encoding="utf-8")
