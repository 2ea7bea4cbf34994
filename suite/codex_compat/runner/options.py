"""A run's options as pytest's."""

from dataclasses import asdict, fields

import pytest

from codex_compat.scenario.options import RunOptions


def options_of(config: pytest.Config) -> RunOptions:
    given = {field.name: config.getoption(f"compat_{field.name}", None) for field in fields(RunOptions)}
    if not given["target"] and (configured := config.getini("compat_target")):
        beside_ini = config.rootpath / configured
        given["target"] = str(beside_ini) if beside_ini.is_file() else configured
    return RunOptions(**{name: value for name, value in given.items() if value})


def as_arguments(options: RunOptions) -> list[str]:
    return [
        f"--compat-{name}" + ("" if value is True else f"={value}")
        for name, value in asdict(options).items()
        if value
    ]
