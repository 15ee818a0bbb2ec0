"""The output folder: one run at a time, and a record of which stages are up to date."""

import json
import os
import posixpath
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from vcb_coffea import files
from vcb_coffea.errors import ConfigError
from vcb_coffea.pipeline.keys import digest


class OutputFolder:
    def __init__(self, location: files.Location) -> None:
        self.location = files.absolute(location).rstrip("/")

    def __truediv__(self, name: str) -> str:
        return f"{self.location}/{name}"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The lock is the operating system's, so a killed run leaves none behind."""
        if files.is_url(self.location):
            # Remote stores have no locks, so this guards against runs from this machine only.
            path = Path(tempfile.gettempdir()) / f"vcb-{os.getuid()}-{digest(self.location)}.lock"
        else:
            path = Path(self / ".lock")
        lock = FileLock(path)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=0)
        except Timeout as error:
            raise ConfigError(f"{self.location}: another run is using this folder") from error
        except OSError as error:
            raise ConfigError(f"{self.location}: cannot be written ({error.strerror})") from error
        try:
            yield
        finally:
            lock.release()

    def names(self, folder: str) -> list[str]:
        """What a subfolder holds, if it exists."""
        fs, path = files.filesystem(self / folder)
        if not fs.exists(path):
            return []
        return sorted(posixpath.basename(name.rstrip("/")) for name in fs.ls(path, detail=False))

    def remove(self, name: str) -> None:
        """Remove a file, or a folder of files."""
        fs, path = files.filesystem(self / name)
        if not files.is_url(self.location) and os.path.isdir(path):
            shutil.rmtree(path)
        elif fs.isdir(path):
            for inner in self.names(name):
                self.remove(f"{name}/{inner}")
            with suppress(FileNotFoundError):  # object stores have no empty folders
                fs.rmdir(path)
        elif fs.exists(path):
            fs.rm_file(path)

    def _record(self, stage: str) -> dict[str, Any]:
        location = self / f"stages/{stage}.json"
        record: dict[str, Any] = json.loads(
            files.read_bytes(location) if files.exists(location) else "{}"
        )
        return record

    def finished(self, stage: str, key: str) -> dict[str, Any] | None:
        """What the stage left, if it ran with this key and its outputs are still there."""
        record = self._record(stage)
        if record.get("key") != key or not all(files.exists(self / n) for n in record["outputs"]):
            return None
        value: dict[str, Any] = record["value"]
        return value

    def begin(self, stage: str) -> None:
        """Call before a stage overwrites its outputs: if it is killed, it then runs again."""
        self.finish(stage, None, self._record(stage).get("outputs", []))

    def finish(
        self, stage: str, key: str | None, outputs: list[str], value: dict[str, Any] | None = None
    ) -> None:
        record = {"key": key, "outputs": outputs, "value": value or {}}
        files.write_text(self / f"stages/{stage}.json", json.dumps(record))

    def publish(self, stage: str, key: str, source: Path, last: str) -> None:
        """Replace a stage's outputs by a local folder's files. `last` marks a complete set."""
        names = [str(path.relative_to(source)) for path in source.rglob("*") if path.is_file()]
        earlier = set(self._record(stage).get("outputs", []))
        self.finish(stage, None, sorted(earlier.union(names)))
        for name in (last, *earlier.difference(names)):
            self.remove(name)
        for name in sorted(names, key=lambda name: name == last):
            files.write_bytes(self / name, (source / name).read_bytes())
        self.finish(stage, key, names)
