"""`nox -s verify` is the main job. Arguments after `--` go to the command that a session runs."""

import nox

nox.options.sessions = ["verify"]
nox.options.reuse_venv = "yes"

PROJECT = nox.project.load_toml("pyproject.toml")


def install(session, *groups):
    """The project and these dependency groups, at the versions in constraints.txt."""
    extra = nox.project.dependency_groups(PROJECT, *groups)
    session.install("--quiet", "--constraint", "constraints.txt", "--editable", ".", *extra)


def compat(session, *arguments):
    install(session)
    session.run("codex-compat", *arguments, *session.posargs)


def pytest(session, *default_arguments):
    install(session, "test")
    session.run("pytest", *(session.posargs or default_arguments))


@nox.session
def verify(session):
    """Run the contracts against a subject, by default the reference gateway."""
    compat(session, "verify")


@nox.session
def tests(session):
    """Test the suite itself."""
    apart = (f"--ignore=tests/{folder}" for folder in ("mutants", "sweep", "docker"))
    pytest(session, "-n", "auto", "--dist", "worksteal", *apart)


@nox.session
def mutants(session):
    """Prove that every contract can fail."""
    install(session, "test")
    session.run("pytest", "-n", "auto", "--dist", "worksteal", "tests/mutants", *session.posargs)


@nox.session
def sweep(session):
    """Measure detection with faults that are generated from the surface table and from traffic."""
    install(session, "test")
    session.run("python", "-m", "tests.sweep", *session.posargs)


@nox.session
def docker(session):
    """Test the Docker back end and image subjects on your engine."""
    pytest(session, "tests/docker")


@nox.session
def lint(session):
    """Check style, types and the direction of imports."""
    install(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("lint-imports")


@nox.session
def docs(session):
    """Fill in the docs' tables of rules from what the contracts declare."""
    install(session)
    session.run("python", "-m", "tests.rule_tables")


@nox.session
def record(session):
    """Make a delivery record from runs. With no arguments, verify the reference gateway and renew its record."""
    if session.posargs:
        compat(session, "record")
    else:
        compat(session, "verify", "--out", "reports/runs/reference")
        session.run(
            "codex-compat", "record", "reports/runs/reference", "--compact", "--out", "reports/reference"
        )


@nox.session
def matrix(session):
    """Run subjects against Codex versions, and tabulate."""
    compat(session, "matrix")


@nox.session
def bench(session):
    """Measure speed side by side with yardsticks and peers."""
    install(session)
    session.run("python", "-m", "benchmarks", *session.posargs)


@nox.session
def pin(session):
    """Rewrite constraints.txt with the newest versions that pyproject.toml allows."""
    session.install("uv")
    groups = ("--group", "test", "--group", "lint")
    options = (
        "--universal",
        "--python-version",
        "3.11",
        "--no-header",
        "--no-annotate",
        "--upgrade",
        "--quiet",
    )
    session.run("uv", "pip", "compile", "pyproject.toml", *groups, *options, "-o", "constraints.txt")
