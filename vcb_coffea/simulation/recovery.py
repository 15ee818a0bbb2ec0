"""Taking up a slice's folder again. Nothing is deleted but a job's own unfinished work."""

import itertools
import re
import shutil
from pathlib import Path

from vcb_coffea.errors import BadFileError, ConfigError
from vcb_coffea.simulation.jobs import PYTHIA_CARD, WORK_PREFIX, file_name
from vcb_coffea.simulation.manifest import Job, Manifest
from vcb_coffea.sources.base import open_root, simulation_records


def remove_abandoned_work(folder: Path) -> None:
    for work in folder.glob(f"{WORK_PREFIX}*"):
        card = work / PYTHIA_CARD
        if card.is_file() and "Random:setSeed" in card.read_text(errors="replace"):
            shutil.rmtree(work)


def _job_in(path: Path, record: Manifest) -> Job | None:
    """The job that a file says it is, if that is one of this slice."""
    try:
        with open_root(str(path)) as file:
            found = simulation_records(file, str(path))
    except BadFileError:
        return None
    if len(found) != 1 or found[0].sample.settings != record.slice.digest():
        return None
    made = found[0].sample
    if path.name != file_name(made.first):
        return None
    place = {"file": path.name, "first": made.first, "size": made.size, "seed": made.job_seed}
    return Job.model_validate(found[0].summary.model_dump() | place)


def finished_jobs(record: Manifest, folder: Path) -> list[Job]:
    """The manifest's jobs whose files are there, and those that ended but were never entered."""
    jobs = [job for job in record.jobs if (folder / job.file).exists()]
    known = {job.file for job in jobs}
    for path in sorted(folder.glob("events_*.root")):
        if path.name not in known and re.fullmatch(r"events_\d+\.root", path.name):
            if (job := _job_in(path, record)) is None:
                raise ConfigError(
                    f"{path} is not in the slice's manifest, and does not say that it was made "
                    "with these settings. Move it away, or choose another --name."
                )
            jobs.append(job)
    jobs.sort(key=lambda job: job.first)
    for one, other in itertools.pairwise(jobs):
        if one.first + one.size > other.first:
            raise ConfigError(
                f"{folder}: {one.file} and {other.file} cover the same events. Move one away."
            )
    return jobs
