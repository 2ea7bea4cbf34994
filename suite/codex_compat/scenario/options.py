"""What a run is asked to do. The CLI passes it to pytest as options, so that xdist workers get it too."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest


@dataclass(frozen=True)
class RunOptions:
    target: str = "reference"
    variant: str | None = None
    codex: str | None = None
    isolation: str = "namespaces"
    keep: bool = False
    out: str | None = None
    scratch: str | None = None

    @classmethod
    def of(cls, config: "pytest.Config") -> "RunOptions":
        given = {field.name: config.getoption(f"compat_{field.name}", None) for field in fields(cls)}
        if not given["target"] and (configured := config.getini("compat_target")):
            beside_ini = config.rootpath / configured
            given["target"] = str(beside_ini) if beside_ini.is_file() else configured
        return cls(**{name: value for name, value in given.items() if value})

    def as_arguments(self) -> list[str]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return [
            f"--compat-{name}" + ("" if value is True else f"={value}")
            for name, value in values.items()
            if value
        ]
