"""The record of a slice: its settings, finished jobs and cross section."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError, computed_field

from vcb_coffea import files
from vcb_coffea.errors import FormatError
from vcb_coffea.events.simulated import Summary, cross_section_of
from vcb_coffea.simulation.settings import Slice

FORMAT_VERSION = 2
NAME = "manifest.json"


class Job(Summary):
    """It covers `size` events from `first` on, in the slice's count or in its LHE file."""

    file: str
    first: int
    size: int
    seed: int


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    slice: Slice
    commands: list[str] = []
    unfiltered_cross_section: float | None = None
    """The slice's share of a higher-order total, in pb. Without one, the generator's is used."""
    lhe_scale: float = 1.0
    minimum_bias_events: int = 0
    jobs: list[Job] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def events(self) -> int:
        return sum(job.events for job in self.jobs)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def generated(self) -> int:
        return sum(job.generated for job in self.jobs)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def cross_section(self) -> float | None:
        """In pb, of the events that matching and filters leave. Resonances have none."""
        if self.slice.resonances:
            return None
        sizes = [job.size if self.slice.lhe else job.generated for job in self.jobs]
        return cross_section_of(self.jobs, sizes, self.unfiltered_cross_section, self.lhe_scale)

    def missing(self, events: int, per_job: int) -> list[range]:
        """The jobs that would bring the slice to `events`."""
        jobs, position = [], 0
        done = sorted((job.first, job.first + job.size) for job in self.jobs)
        for start, stop in [*done, (events, events)]:
            end = min(start, events)
            jobs += [range(at, min(at + per_job, end)) for at in range(position, end, per_job)]
            position = max(position, stop)
        return jobs

    def save(self, folder: Path) -> None:
        files.write_text(folder / NAME, self.model_dump_json(indent=1) + "\n")

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / NAME
        try:
            stored = json.loads(path.read_bytes())
            files.check_format_version(stored.get("format_version"), FORMAT_VERSION, path)
            # Version 2 only adds fields, whose defaults are what version 1 did.
            return cls.model_validate(stored)
        except (ValueError, AttributeError, ValidationError) as error:
            raise FormatError(
                f"{path}: damaged, or not a sample's manifest. Move it away, and repeat the "
                "slice's command to rebuild it from the files."
            ) from error
