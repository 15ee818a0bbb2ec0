"""The record of a slice: its settings, finished jobs and cross section."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError, computed_field

from vcb_coffea import files
from vcb_coffea.errors import FormatError
from vcb_coffea.simulation.settings import Slice

FORMAT_VERSION = 1
NAME = "manifest.json"


class Summary(BaseModel):
    """What the driver reports. `generated` counts events before our filter, `events` after."""

    events: int
    generated: int
    weight: float
    generated_weight: float
    generator_cross_section: float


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
        """In pb, after matching and filters. Resonances have none."""
        generated_weight = sum(job.generated_weight for job in self.jobs)
        if not generated_weight or self.slice.resonances:
            return None
        efficiency = sum(job.weight for job in self.jobs) / generated_weight
        if self.unfiltered_cross_section is not None:
            return self.unfiltered_cross_section * efficiency
        # Matching decides how many events of an LHE file are generated, so those cannot weigh.
        sizes = [job.size if self.slice.lhe else job.generated for job in self.jobs]
        estimates = (job.generator_cross_section for job in self.jobs)
        mean = sum(size * value for size, value in zip(sizes, estimates, strict=True)) / sum(sizes)
        return self.lhe_scale * mean * efficiency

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
            return cls.model_validate(stored)
        except (ValueError, AttributeError, ValidationError) as error:
            raise FormatError(f"{path}: damaged, or not a sample's manifest") from error
