"""What is kept of a failed scenario."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import orjson
from msgspec.structs import replace

from codex_compat.reporting.run_folder import save_evidence
from codex_compat.results.model import Result
from codex_compat.scenario.environment import Environment
from codex_compat.scenario.redaction import Redactor
from codex_compat.scenario.traffic import Traffic


def kept(
    result: Result,
    environment: Environment,
    client_folder: Path,
    traffic: Traffic,
    client_logs: Mapping[str, str],
    redactor: Redactor,
) -> Result:
    """The result, with pointers to what the run's options have kept of it."""
    options = environment.options
    if options.out:
        place = f"evidence/{result.contract}/{'-'.join(filter(None, (result.client, result.transport)))}"
        documents = _requests_alone(traffic) if environment.real_providers else _both_sides(traffic)
        logs = {**environment.keeper.logs(), **client_logs}
        result = replace(
            result, evidence=save_evidence(Path(options.out), place, _redacted(documents, logs, redactor))
        )
    if options.keep:
        copies = _copy_files(result.contract, client=client_folder, subject=environment.subject.state.parent)
        result = replace(result, notes={**result.notes, "kept files": str(copies)})
    return result


def _both_sides(traffic: Traffic) -> dict[str, object]:
    exchanges = [
        {
            **exchange.as_json(),
            "from": "client" if exchange in traffic.direct else "subject",
            "headers": {str(name): value for name, value in exchange.headers.items()},
            "body": exchange.body,
        }
        for exchange in sorted(traffic.exchanges + traffic.direct, key=lambda exchange: exchange.at)
    ]
    return {"client.json": [vars(call) for call in traffic.calls], "providers.json": exchanges}


def _requests_alone(traffic: Traffic) -> dict[str, object]:
    """No header and no answer of a real provider is kept, since they name the account."""
    names = ("provider", "transport", "path", "purpose", "outcome", "items")
    exchanges = sorted(traffic.exchanges + traffic.direct, key=lambda exchange: exchange.at)
    return {"providers.json": [{name: getattr(exchange, name) for name in names} for exchange in exchanges]}


def _redacted(
    documents: Mapping[str, object], logs: Mapping[str, str], redactor: Redactor
) -> dict[str, bytes]:
    files = {
        name: orjson.dumps(redactor.json(it), option=orjson.OPT_INDENT_2) for name, it in documents.items()
    }
    return files | {name: redactor.text(text).encode() for name, text in logs.items()}


def _copy_files(contract: str, **folders: Path) -> Path:
    """Copies, since the next case reuses the originals. They are not redacted, so they stay private."""

    def special(folder: str, names: list[str]) -> list[str]:
        paths = (Path(folder, name) for name in names)
        return [path.name for path in paths if not (path.is_file() or path.is_dir())]

    copies = Path(tempfile.mkdtemp(prefix=f"kept-{contract}-"))
    for name, folder in folders.items():
        shutil.copytree(folder, copies / name, symlinks=True, ignore=special)
    return copies
