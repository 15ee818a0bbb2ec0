"""The whole tagging step beside the authors' method: one thread, same ONNX files, CPU time.

python benchmarks/tagging.py ttbar.root
"""

import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
import numpy as np
from published_sizes import published_size_model
from reference_method import OneJetACall, find_calls

from vcb_coffea import files
from vcb_coffea.config.selection import Selection
from vcb_coffea.events.building import assemble
from vcb_coffea.events.origin import Recipe
from vcb_coffea.events.store import to_parquet
from vcb_coffea.events.totals import Totals
from vcb_coffea.sources import detect
from vcb_coffea.sources.base import TagJob
from vcb_coffea.sources.delphes import TreeLeaves, tag
from vcb_coffea.tagging import overlap
from vcb_coffea.tagging.inference import Backend, predict
from vcb_coffea.tagging.inputs import Particles

REFERENCE_CALLS = 60
"""Timed in each round, for each network. All have one shape, so the rest cost the same."""


class Stopwatch:
    """CPU seconds by stage, each without the stages that it calls."""

    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()

    def timed(self, stage: str | Callable[..., str], function: Callable[..., Any]) -> Any:
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            start = time.process_time() - self.seconds.total()
            result = function(*arguments, **keywords)
            name = stage if isinstance(stage, str) else stage(*arguments)
            self.seconds[name] += time.process_time() - self.seconds.total() - start
            return result

        return wrapper


def tag_step(urls: list[str], job: TagJob, out: Path) -> tuple[Counter[str], Totals]:
    """What `vcb tag` does for each file, with its stages timed."""
    watch, totals = Stopwatch(), Totals()
    recipe = Recipe(selection=job.selection)
    stages = (
        (TreeLeaves, "_lists", "read and decompress"),
        (assemble, "select", "select"),
        (assemble, "find_truth", "trace the truth"),
        (tag, "jet_particles", "build inputs"),
        (overlap, "predict", lambda model, *_: f"infer {model.card.kind}"),
        (tag, "_tag", "build tagged events"),
    )

    def write(tagged: Any) -> None:
        files.write_bytes(out / "tagged.parquet", to_parquet(tagged))

    with ExitStack() as patches:
        for owner, name, stage in stages:
            patches.enter_context(
                patch.object(owner, name, watch.timed(stage, getattr(owner, name)))
            )
        for url in urls:
            file = watch.timed("open files", detect.probe)(url)
            for chunk in file.chunks(0, file.entries):
                tagged = watch.timed("open files", detect.tag_chunk)(job, file.kind, chunk, recipe)
                watch.timed("write Parquet", write)(tagged)
                totals += tagged.totals
    return watch.seconds, totals


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, required=True)
@click.option("--rounds", default=5, type=click.IntRange(min=1), show_default=True)
@click.option("--models", type=Path, help="Keep the exported models in this folder.")
def main(paths: tuple[str, ...], rounds: int, models: Path | None) -> None:
    urls = [files.absolute(path) for path in paths]
    with tempfile.TemporaryDirectory() as temporary:
        out = Path(temporary)
        small_r, large_r = (published_size_model(k, models or out) for k in ("small_r", "large_r"))
        job = TagJob(Selection(), Backend(threads=1), sophon=large_r, sophon_ak4=small_r)
        references, difference = [], 0.0
        for model, calls in zip((small_r, large_r), find_calls(urls, REFERENCE_CALLS), strict=True):
            if not calls.count:
                raise click.ClickException("too few events: one of the networks gets no jet")
            jets = Particles.concatenate(calls.examples)
            reference = OneJetACall(model, jets)
            difference = max(difference, np.abs(reference.scores() - predict(model, jets)).max())
            references.append((calls.count, reference))

        tag_step(urls[:1], job, out)  # start-up: imports, compilation and the first read
        # The two methods take turns, so that both meet the same load on the machine.
        ours, theirs = [], []
        for _ in range(rounds):
            seconds, totals = tag_step(urls, job, out)
            ours.append(seconds)
            theirs.append(sum(count * each.cpu_seconds_a_call() for count, each in references))

    triggered = totals.events_at("trigger")
    ratios = [their / our.total() for their, our in zip(theirs, ours, strict=True)]

    def row(name: str, seconds: list[float]) -> None:
        click.echo(f"{name:28}{1e3 * statistics.median(seconds) / triggered:8.3f}")

    click.echo(f"{totals.n_events} events, {triggered} triggered; median of {rounds} rounds")
    click.echo("CPU ms for each triggered event:")
    for stage in ours[0]:
        row(f"  {stage}", [seconds[stage] for seconds in ours])
    row("vcb tag", [seconds.total() for seconds in ours])
    row("authors' network calls", theirs)
    click.echo(f"  ({references[0][0]} small-R and {references[1][0]} large-R calls)")
    click.echo(f"ratio: {statistics.median(ratios):.1f}x ({min(ratios):.1f} to {max(ratios):.1f})")
    click.echo(f"largest difference between the two methods' scores: {difference:.1e}")


if __name__ == "__main__":
    main()
