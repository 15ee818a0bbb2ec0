"""What every stage of a run works with."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from vcb_coffea import files
from vcb_coffea.pipeline.cluster import Cluster
from vcb_coffea.pipeline.folder import OutputFolder
from vcb_coffea.pipeline.options import RunOptions
from vcb_coffea.pipeline.progress import Display


@dataclass(frozen=True)
class Workbench:
    folder: OutputFolder
    cluster: Cluster
    display: Display
    options: RunOptions


@contextmanager
def open_workbench(out: files.Location, options: RunOptions | None) -> Iterator[Workbench]:
    options = options or RunOptions()
    folder = OutputFolder(out)
    with folder.locked(), Cluster(options) as cluster:
        yield Workbench(folder, cluster, Display(options.progress), options)
