"""A subject that is given as a Docker image."""

import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from docker.errors import DockerException, NotFound
from docker.types import Mount

from codex_compat.errors import HarnessError
from codex_compat.profiles.placeholders import names_in
from codex_compat.sandbox.containers import Container, bind, callers_user, engine
from codex_compat.sandbox.docker import EMPTY_IMAGE, container_name, files_of
from codex_compat.sandbox.process import Process
from codex_compat.subjects.subject import Subject


class ImageSubject(Subject):
    """It shares the sandbox's network and process namespaces, so it ends when the sandbox does."""

    def identity(self) -> tuple[str, str | None]:
        name = self.fill(self.profile.image or "")
        try:
            image = engine().inspect_image(name)  # type: ignore[no-untyped-call]
        except NotFound:
            raise HarnessError(
                f"The Docker engine has no image '{name}'. Build it or `docker pull` it first."
            ) from None
        except DockerException as error:
            raise HarnessError(f"Cannot use the image '{name}': {error}") from None
        labels = (image.get("Config") or {}).get("Labels") or {}
        return image["Id"].removeprefix("sha256:"), labels.get("org.opencontainers.image.version")

    async def _launch(self) -> Process:
        profile, sandbox = self.profile, f"container:{container_name(self.sandbox.layout)}"
        container = Container(
            f"codex-compat-{secrets.token_hex(8)}",
            self.identity()[0],
            user=profile.image_user,
            mounts=list(self._mounts()),
            network_mode=sandbox,
            pid_mode=sandbox,
        )
        if profile.image_user:
            self._open_files_to_any_user()
        environment = self.environment()
        for name in {"PATH", "LD_LIBRARY_PATH"} - profile.env.keys():
            environment.pop(name, None)
        process = Process(container, profile.image)
        await process.start(
            [self.fill(part) for part in profile.command],
            environment,
            Path(self.fill(profile.cwd)) if profile.cwd else None,
            capture=profile.rpc is not None,
        )
        return process

    @property
    def cwd(self) -> Path:
        """Where `run` steps start. They run beside the container, with this machine's programs."""
        return self.target.file.parent

    def _mounts(self) -> Iterator[Mount]:
        folder, profile = self.state.parent, self.profile
        yield bind(folder, folder, writable=True)
        yield bind(self.sandbox.layout.hosts_file, "/etc/hosts")
        for name in {"ca_file", *names_in([profile.command, profile.env, profile.files])}:
            if name in ("ca_file", "profile_dir") and name in self.values:
                yield bind(Path(self.values[name]), self.values[name])
        for target, text in profile.mounts.items():
            source = (self.target.file.parent / self.fill(text)).resolve()
            if (ours := source.is_relative_to(folder)) and not source.exists():
                source.mkdir(parents=True)
            yield bind(source, self.fill(target), writable=ours)

    def _open_files_to_any_user(self) -> None:
        """The scratch folder above them stays closed to the machine's other users."""
        for path in self.state.parent.rglob("*"):
            if not path.is_symlink() and path.stat().st_uid == os.getuid():
                path.chmod(path.stat().st_mode | (0o777 if path.is_dir() else 0o666))

    async def _forget_state(self) -> None:
        if self.profile.image_user and self.starts:
            await self._take_files_back()
        await super()._forget_state()

    async def close(self) -> None:
        await super().close()
        await self._forget_state()

    async def _take_files_back(self) -> None:
        """The caller could not delete what another user wrote."""
        container = Container(
            f"codex-compat-{secrets.token_hex(8)}",
            EMPTY_IMAGE,
            user="0:0",
            network_mode="none",
            **files_of(self.sandbox.layout),
        )
        command = ["chown", "-hR", callers_user(), str(self.state.parent)]
        await (process := Process(container)).start(command, {}, None, capture=False)
        await process.wait()
        await process.stop(0)
