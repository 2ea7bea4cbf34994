"""These tests need a Docker engine. They make their images locally, and pull nothing."""

import io
import os
import re
import secrets
import subprocess
import sys
import sysconfig
import tarfile
import time
from pathlib import Path

import pytest

from codex_compat.errors import HarnessError
from codex_compat.sandbox.containers import LABEL, engine
from tests.adoption.examples import SUBJECTS

UNUSED_PARTS = {"site-packages", "test", "idlelib", "ensurepip", "tkinter", "lib2to3", "__pycache__"}


@pytest.fixture(scope="session", autouse=True)
def docker_engine(request):
    try:
        return engine()
    except HarnessError as error:
        if all(Path(__file__).parent in item.path.parents for item in request.session.items):
            pytest.exit(str(error), returncode=2)
        pytest.skip(str(error))


@pytest.fixture(autouse=True)
def nothing_is_left(docker_engine):
    def things():
        containers = docker_engine.containers(all=True, filters={"label": LABEL})
        volumes = docker_engine.volumes()["Volumes"] or ()
        return {each.get("Id") or each["Name"] for each in (*containers, *volumes, *docker_engine.networks())}

    before = things()
    yield
    # After a SIGKILL the engine clears up by itself, and there is nobody left to say when.
    limit = time.monotonic() + 60
    while things() - before and time.monotonic() < limit:
        time.sleep(0.1)
    assert things() - before == set()


@pytest.fixture(scope="session")
def image(docker_engine):
    """The test gateway with this Python and its libraries, and a volume and a data folder as real images have."""
    python, library = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    files = {python} | {
        path
        for pattern in ("*.py", "*.so")
        for path in library.rglob(pattern)
        if not UNUSED_PARTS & set(path.relative_to(library).parts)
    }
    linked = subprocess.run(["ldd", *(f for f in files if f.suffix != ".py")], capture_output=True, text=True)
    files |= set(map(Path, re.findall(r"(/\S+) \(0x", linked.stdout)))
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w", dereference=True) as tar:
        for file in files:
            tar.add(file, os.path.normpath(file))
        tar.add(SUBJECTS / "my_gateway.py", "/app/my_gateway.py")
    settings = [
        f'ENTRYPOINT ["{python}", "-S", "my_gateway.py"]',
        f"ENV LD_LIBRARY_PATH={library.parent}",
        "WORKDIR /app",
        "VOLUME /cache",
        "LABEL org.opencontainers.image.version=1.2.3",
    ]
    name = f"codex-compat-test:{secrets.token_hex(4)}"
    docker_engine.import_image_from_data(archive.getvalue(), *name.split(":"), changes=settings)
    yield name
    docker_engine.remove_image(name, force=True)
