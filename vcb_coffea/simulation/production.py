"""Brings slices up to a number of events, in parallel, keeping the jobs that are done."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from vcb_coffea.errors import ConfigError
from vcb_coffea.simulation import cards, lhe, manifest
from vcb_coffea.simulation.environment import Environment
from vcb_coffea.simulation.jobs import Runner
from vcb_coffea.simulation.manifest import Manifest
from vcb_coffea.simulation.matching import matching_settings
from vcb_coffea.simulation.order import Order
from vcb_coffea.simulation.processes import PROCESSES, hadronic_share
from vcb_coffea.simulation.recovery import finished_jobs, remove_abandoned_work
from vcb_coffea.simulation.settings import Slice
from vcb_coffea.simulation.snippet import manifests_of

MAX_JOBS = 100_000
MAX_MINIMUM_BIAS_EVENTS = 20_000
_SAME_IN_A_SAMPLE = ("process", "mass", "energy", "pile_up")


class _Task(NamedTuple):
    order: Order
    record: Manifest
    folder: Path
    span: range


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
    survey = lhe.survey(Path(slices[0].lhe.path)) if slices[0].lhe else None
    target = _target(slices[0], survey, events, events_per_job)
    matching = matching_settings(slices[0], survey)
    for piece in slices:
        _check_against_existing(piece, output)
    runner = Runner(environment)
    folders = [output / piece.sample / piece.name for piece in slices]
    with ExitStack() as stack:
        for folder in folders:
            stack.enter_context(_claim(folder))
        records, plans = [], []
        for piece, folder in zip(slices, folders, strict=True):
            record = _prepare(runner, piece, folder, survey, target)
            spans = record.missing(target, events_per_job)
            order = Order.of(record, survey, matching)
            records.append(record)
            plans.append([_Task(order, record, folder, span) for span in spans])
        # Slices take turns, so that an interrupted run leaves some of each.
        tasks = [task for turn in itertools.zip_longest(*plans) for task in turn if task]
        _run_jobs(runner, tasks, workers, command)
    return records


def _target(
    piece: Slice, survey: lhe.Survey | None, events: int | None, events_per_job: int
) -> int:
    if piece.lhe and survey:
        if events and events > survey.events:
            raise ConfigError(f"{piece.lhe.path} has only {survey.events} events")
        events = events or survey.events
    if not events:
        raise ConfigError("say how many events each slice should have, with --events")
    if events > MAX_JOBS * events_per_job:
        raise ConfigError(f"that is more than {MAX_JOBS} jobs; raise --events-per-job")
    return events


def _check_against_existing(piece: Slice, output: Path) -> None:
    for record in manifests_of(output / piece.sample):
        old = record.slice
        where = output / old.sample / old.name
        before, now = old.identity(), piece.identity()
        must_agree = now if old.name == piece.name else _SAME_IN_A_SAMPLE
        if changed := [key for key in must_agree if now.get(key) != before.get(key)]:
            raise ConfigError(
                f"{where} was made with another {changed[0]}. "
                "Repeat its settings, or choose another --name."
            )
        if old.name != piece.name and old.overlaps(piece):
            raise ConfigError(f"the slice {piece.name} overlaps {where}: events would count twice")


def _claim(folder: Path) -> FileLock:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        with lock:
            return lock
    except Timeout as error:
        raise ConfigError(f"{folder} is being filled by another run") from error


def _prepare(
    runner: Runner, piece: Slice, folder: Path, survey: lhe.Survey | None, events: int
) -> Manifest:
    remove_abandoned_work(folder)
    if (folder / manifest.NAME).exists():
        record = Manifest.load(folder)
        if record.format_version < manifest.FORMAT_VERSION:
            return _require_complete(record, folder, events)
        record.slice = piece
    else:
        record = Manifest(slice=piece, lhe_scale=survey.scale if survey else 1.0)
        if total := PROCESSES[piece.process].total:
            share = hadronic_share(piece.w_decay) * runner.leading_order_share(piece, folder)
            record.unfiltered_cross_section = total * share
    if (jobs := finished_jobs(record, folder)) != record.jobs:
        record.jobs = jobs
        record.save(folder)
    # Delphes wants the file even when it draws nothing from it.
    pool = min(MAX_MINIMUM_BIAS_EVENTS, math.ceil(piece.pile_up * events))
    if pool > record.minimum_bias_events or not (folder / cards.PILE_UP_FILE).exists():
        energy = survey.energy if survey else piece.energy
        runner.minimum_bias(folder / cards.PILE_UP_FILE, pool, piece.job_seed("pile-up"), energy)
        record.minimum_bias_events = pool
    return record


def _require_complete(record: Manifest, folder: Path, events: int) -> Manifest:
    """New files would differ from an older release's in truth, weights and jet thresholds."""
    if record.missing(events, events) or not all((folder / j.file).exists() for j in record.jobs):
        raise ConfigError(
            f"{folder} was made by release 0.1.0, whose files hold less than today's, so it "
            "cannot be added to. It stays usable as it is. For more events, choose another --name."
        )
    return record


def _run_jobs(runner: Runner, tasks: list[_Task], workers: int, command: str) -> None:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with (
        Progress(*columns, console=Console(stderr=True)) as bar,
        ThreadPoolExecutor(workers) as pool,
    ):
        total = bar.add_task("Simulating", total=sum(len(task.span) for task in tasks))
        done = [0] * len(tasks)

        def report(index: int, count: int) -> None:
            bar.advance(total, count - done[index])
            done[index] = count

        futures = {
            pool.submit(runner.events, order, span, folder, partial(report, index)): index
            for index, (order, _, folder, span) in enumerate(tasks)
        }
        try:
            for future in as_completed(futures):
                _, record, folder, span = tasks[futures[future]]
                record.jobs = sorted([*record.jobs, future.result()], key=lambda job: job.first)
                if command and command not in record.commands:
                    record.commands.append(command)
                record.save(folder)
                report(futures[future], len(span))
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            runner.stop()
            raise
