"""What `new` writes."""

from pathlib import Path

from codex_compat.errors import HarnessError
from codex_compat.runner.declaration import CONTRACT_ID
from codex_compat.runner.discovery import discover
from codex_compat.runner.own_files import USER_FOLDER, own_folders
from codex_compat.scaffold.files import filled

MAX_ID_LENGTH = 100


def contract_files(contract_id: str) -> dict[Path, str]:
    if not CONTRACT_ID.fullmatch(contract_id) or len(contract_id) > MAX_ID_LENGTH:
        raise HarnessError(
            f"An id is a feature in capitals, a dot and a claim in lower case, {MAX_ID_LENGTH} characters "
            "at most, as in BILLING.usage-is-reported."
        )
    feature, _, claim = contract_id.partition(".")
    folder, name = Path(USER_FOLDER, feature.lower()), claim.replace("-", "_")
    values = {"id": contract_id, "name": name}
    # The feature is in the file's name too, since pytest's default import mode needs unique names.
    file = folder / f"test_{feature.lower()}_{name}.py"
    files = {file: filled("host_contract.py" if feature == "HOST" else "contract.py", **values)}
    if feature != "HOST":
        files[folder / "snapshots" / f"{contract_id}.txt"] = filled("snapshot.txt")
    for path in files:
        if path.exists():
            raise HarnessError(f"{path} exists already.")
    if any(case.contract == contract_id for case in discover(*own_folders()).cases.values()):
        raise HarnessError(f"There is a contract {contract_id} already. Choose another claim.")
    return files
