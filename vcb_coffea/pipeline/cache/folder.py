"""The output folder: one run at a time, and a record of which stages are up to date."""

import itertools
import json
import os
import posixpath
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from vcb_coffea import files
from vcb_coffea.errors import ConfigError
from vcb_coffea.pipeline.cache.keys import digest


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
        is_local = not files.is_url(self.location)
        if is_local and os.path.islink(path):
            os.unlink(path)
        elif is_local and os.path.isdir(path):
            shutil.rmtree(path)
        elif fs.isdir(path):
            for inner in self.names(name):
                self.remove(f"{name}/{inner}")
            with suppress(FileNotFoundError):  # object stores have no empty folders
                fs.rmdir(path)
        elif fs.exists(path):
            fs.rm_file(path)

    def files_in(self, folder: str) -> list[str]:
        """Every file at any depth of a subfolder, as a path from that."""
        fs, path = files.filesystem(self / folder)
        return sorted(posixpath.relpath(found, path) for found in fs.find(path))

    def _record(self, stage: str) -> dict[str, Any]:
        """Empty if it is missing or damaged, so that the stage runs again."""
        try:
            record: dict[str, Any] = json.loads(files.read_bytes(self / f"stages/{stage}.json"))
            return record if record.pop("seal") == digest(record) else {}
        except (
            FileNotFoundError,
            NotADirectoryError,
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
        ):
            return {}

    def _checksum(self, name: str) -> int | None:
        try:
            return files.checksum(self / name)
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            return None

    def key_of(self, stage: str) -> str | None:
        key: str | None = self._record(stage).get("key")
        return key

    def outputs_of(self, stage: str) -> set[str]:
        return set(self._record(stage).get("outputs", ()))

    def is_as_written(self, stage: str, name: str) -> bool:
        """Whether one of a stage's outputs is still what the stage wrote."""
        return bool(self._record(stage).get("outputs", {}).get(name, -1) == self._checksum(name))

    def finished(self, stage: str, key: str) -> dict[str, Any] | None:
        """What the stage left, if it ran with this key and its outputs are undamaged."""
        record = self._record(stage)
        if record.get("key") != key:
            return None
        if any(self._checksum(name) != checksum for name, checksum in record["outputs"].items()):
            return None
        value: dict[str, Any] = record["value"]
        return value

    def finish(
        self, stage: str, key: str, outputs: Iterable[str] = (), value: dict[str, Any] | None = None
    ) -> None:
        self._write(stage, key, {name: self._checksum(name) for name in outputs}, value)

    def remembered(self, stage: str, key: str, find: Callable[[], Any]) -> Any:
        """What `find` gives, as JSON holds it. It is called only if the key has changed."""
        if (stored := self.finished(stage, key)) is None:
            self.finish(stage, key, value=(stored := {"found": find()}))
        return stored["found"]

    def _write(self, stage: str, key: str | None, outputs: dict[str, Any], value: Any) -> None:
        record = json.loads(json.dumps({"key": key, "outputs": outputs, "value": value or {}}))
        text = json.dumps(record | {"seal": digest(record)})
        files.write_text(self / f"stages/{stage}.json", text)

    def keep_copy(self, names: Mapping[str, str], place: str) -> str:
        """Copy files, given by their new names, to a folder that starts with `place`."""
        contents = {new: files.read_bytes(self / old) for new, old in names.items()}
        place += digest(contents)[:8]
        for name, content in contents.items():
            files.write_bytes(self / f"{place}/{name}", content)
        return place

    def publish(self, stage: str, key: str | None, contents: Mapping[str, bytes]) -> list[str]:
        """Replace a stage's outputs. The last one marks a complete set.

        A file in their place that the stage did not write is copied to `kept/` first. This gives
        the names of those copies.
        """
        earlier = self._record(stage).get("outputs", {})
        checksums = {name: zlib.crc32(content) for name, content in contents.items()}
        present = {name: self._checksum(name) for name in (*earlier, *contents)}
        kept = [
            self._keep(name)
            for name, found in present.items()
            if found not in (None, earlier.get(name), checksums.get(name))
        ]
        for name in dict.fromkeys([*reversed(earlier), *contents]):
            if present[name] is not None:
                self.remove(name)
        # If this is killed, the next run must know which files are ours.
        self._write(stage, None, checksums, None)
        for name, content in contents.items():
            files.write_bytes(self / name, content)
        self._write(stage, key, checksums, None)
        return kept

    def _keep(self, name: str) -> str:
        numbered = (self / f"kept/{number}/{name}" for number in itertools.count(1))
        location = next(itertools.filterfalse(files.exists, numbered))
        files.write_bytes(location, files.read_bytes(self / name))
        return location
