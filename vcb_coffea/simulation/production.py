"""Brings slices up to a number of events, in parallel, keeping the jobs that are done."""

import itertools
import math
import shutil
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from vcb_coffea.errors import ConfigError
from vcb_coffea.simulation import cards, lhe, manifest
from vcb_coffea.simulation.environment import Environment
from vcb_coffea.simulation.jobs import WORK_PREFIX, Runner
from vcb_coffea.simulation.manifest import Manifest
from vcb_coffea.simulation.processes import PROCESSES, hadronic_share
from vcb_coffea.simulation.settings import Slice
from vcb_coffea.simulation.snippet import manifests_of

MAX_JOBS = 100_000
MAX_MINIMUM_BIAS_EVENTS = 20_000


def produce(
    slices: list[Slice],
    output: Path,
    events: int | None,
    environment: Environment,
    *,
    events_per_job: int = 2000,
    workers: int = 1,
    command: str = "",
) -> list[Manifest]:
    """Fill `output/SAMPLE/SLICE/` for each slice. `events` None means a whole LHE file."""
    targets = [_target(piece, events, events_per_job) for piece in slices]
    for piece in slices:
        _check_against_existing(piece, output)
    runner = Runner(environment)
    folders = [output / piece.sample / piece.name for piece in slices]
    with ExitStack() as stack:
        for folder in folders:
            stack.enter_context(_claim(folder))
        records = [_prepare(runner, *each) for each in zip(slices, folders, targets, strict=True)]
        plans = [
            [(record, folder, span) for span in record.missing(target, events_per_job)]
            for record, folder, target in zip(records, folders, targets, strict=True)
        ]
        # Slices take turns, so that an interrupted run leaves some of each.
        jobs = [job for turn in itertools.zip_longest(*plans) for job in turn if job]
        _run_jobs(runner, jobs, workers, command)
    return records


def _target(piece: Slice, events: int | None, events_per_job: int) -> int:
    if piece.lhe:
        available = lhe.survey(Path(piece.lhe.path)).events
        if events and events > available:
            raise ConfigError(f"{piece.lhe.path} has only {available} events")
        events = events or available
    if not events:
        raise ConfigError("say how many events each slice should have, with --events")
    if events > MAX_JOBS * events_per_job:
        raise ConfigError(f"that is more than {MAX_JOBS} jobs; raise --events-per-job")
    return events


def _check_against_existing(piece: Slice, output: Path) -> None:
    for record in manifests_of(output / piece.sample):
        old = record.slice
        where = output / old.sample / old.name
        if old.name == piece.name:
            before, now = old.identity(), piece.identity()
            if changed := [key for key in now if now[key] != before[key]]:
                raise ConfigError(
                    f"{where} was made with another {changed[0]}. "
                    "Repeat its settings to resume, or choose another --name."
                )
        elif old.process != piece.process:
            raise ConfigError(f"{where} holds {old.process}; choose another --name")
        elif old.overlaps(piece):
            raise ConfigError(f"the slice {piece.name} overlaps {where}: events would count twice")


def _claim(folder: Path) -> FileLock:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        with lock:
            return lock
    except Timeout as error:
        raise ConfigError(f"{folder} is being filled by another run") from error


def _prepare(runner: Runner, piece: Slice, folder: Path, events: int) -> Manifest:
    for abandoned in folder.glob(f"{WORK_PREFIX}*"):
        shutil.rmtree(abandoned)
    if (folder / manifest.NAME).exists():
        record = Manifest.load(folder)
        record.slice = piece
        record.jobs = [job for job in record.jobs if (folder / job.file).exists()]
    else:
        record = Manifest(slice=piece)
        if piece.lhe:
            record.lhe_scale = lhe.survey(Path(piece.lhe.path)).scale
        if total := PROCESSES[piece.process].total:
            share = hadronic_share(piece.w_decay) * runner.leading_order_share(piece, folder)
            record.unfiltered_cross_section = total * share
    # A run that was killed between a job's end and its record leaves a file to be made again.
    for path in set(folder.glob("events_*.root")) - {folder / job.file for job in record.jobs}:
        path.unlink()
    # Delphes wants the file even when it draws nothing from it.
    pool = min(MAX_MINIMUM_BIAS_EVENTS, math.ceil(piece.pile_up * events))
    if pool > record.minimum_bias_events or not (folder / cards.PILE_UP_FILE).exists():
        runner.minimum_bias(folder / cards.PILE_UP_FILE, pool, piece.job_seed("pile-up"))
        record.minimum_bias_events = pool
    return record


def _run_jobs(
    runner: Runner, jobs: list[tuple[Manifest, Path, range]], workers: int, command: str
) -> None:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with (
        Progress(*columns, console=Console(stderr=True)) as bar,
        ThreadPoolExecutor(workers) as pool,
    ):
        task = bar.add_task("Simulating", total=sum(len(span) for *_, span in jobs))
        done = [0] * len(jobs)

        def report(index: int, count: int) -> None:
            bar.advance(task, count - done[index])
            done[index] = count

        futures = {
            pool.submit(runner.events, record.slice, span, folder, partial(report, index)): index
            for index, (record, folder, span) in enumerate(jobs)
        }
        try:
            for future in as_completed(futures):
                record, folder, span = jobs[futures[future]]
                record.jobs = sorted([*record.jobs, future.result()], key=lambda job: job.first)
                if command and command not in record.commands:
                    record.commands.append(command)
                record.save(folder)
                report(futures[future], len(span))
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            runner.stop()
            raise
