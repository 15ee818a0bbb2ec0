"""What every stage of a run works with."""

import errno
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from vcb_coffea import files
from vcb_coffea.errors import ConfigError
from vcb_coffea.pipeline.cache.folder import OutputFolder
from vcb_coffea.pipeline.execution.cluster import Cluster
from vcb_coffea.pipeline.execution.progress import Display
from vcb_coffea.pipeline.options import RunOptions

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class RunContext:
    folder: OutputFolder
    cluster: Cluster
    display: Display
    options: RunOptions

    def publish(self, stage: str, key: str | None, contents: Mapping[str, bytes]) -> None:
        for location in self.folder.publish(stage, key, contents):
            self.display.note(f"An edited or foreign file was in the way, and is now {location}")

    def publish_folder(self, stage: str, key: str, folder: Path, last: str) -> None:
        """The file `last` is written after all others, so it marks a complete set."""
        made = (path for path in folder.rglob("*") if path.is_file())
        names = sorted(
            (p.relative_to(folder).as_posix() for p in made), key=lambda n: (n == last, n)
        )
        self.publish(stage, key, {name: (folder / name).read_bytes() for name in names})


@contextmanager
def open_context(out: files.Location, options: RunOptions | None) -> Iterator[RunContext]:
    options = options or RunOptions()
    folder = OutputFolder(out)
    with folder.locked(), Cluster(options) as cluster:
        try:
            yield RunContext(folder, cluster, Display(options.progress), options)
        except OSError as error:
            if error.errno not in _NO_ROOM:
                raise
            # Writes to the output folder name it themselves, so this was a scratch file.
            place = error.filename or tempfile.gettempdir()
            raise ConfigError(
                f"{place}: cannot be written ({error.strerror}); TMPDIR moves scratch files"
            ) from error
