"""Peak memory of many small samples with many systematics: python benchmarks/memory.py WORK

The samples are parts of the demo's ttbar. Filling and fitting each run in a process of their own.
"""

import os
import sys
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from ruamel.yaml import YAML

import vcb_coffea as vcb
from vcb_coffea.events.origin import Span
from vcb_coffea.events.store import from_parquet, to_parquet
from vcb_coffea.resources import bundled

DEMO = bundled("demo") / "tagged"
CHANNELS = ("resolved", "boosted")


def make_samples(work: Path, count: int, events: int) -> dict:
    """Each is of other events, and is given the same share of the cross section."""
    names = ["ttbar", *(f"more_{number}" for number in range(1, count))]
    samples: dict = {name: {"slices": {}} for name in names}
    for number, channel in enumerate(CHANNELS):
        whole = from_parquet((DEMO / f"ttbar-{channel}.parquet").read_bytes(), channel)
        for position, name in enumerate(names):
            file = work / f"{name}-{channel}.parquet"
            span = Span(file=file.name, file_id=2 * position + number, start=0, stop=events)
            origin = whole.origin.model_copy(update={"entries": (span,), "simulation": ()})
            some = whole.events[np.arange(position, len(whole.events), count)[:events]]
            file.write_bytes(to_parquet(replace(whole, events=some, origin=origin)))
            cross_section = 364 / count * len(whole.events) / len(some)
            part = {"files": file.name, "channels": channel, "cross_section": cross_section}
            samples[name]["slices"][channel] = part
    slices = {c: {"files": str(DEMO / f"ttbar_cb-{c}.parquet"), "channels": c} for c in CHANNELS}
    return samples | {"ttbar_cb": {"role": "signal", "replaces": "ttbar", "slices": slices}}


def measured(call: str) -> str:
    started = time.monotonic()
    program = [sys.executable, "-c", f"import vcb_coffea as vcb; {call}"]
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, program, os.environ), 0)
    assert status == 0
    return f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB, {time.monotonic() - started:.0f} s"


@click.command(help=__doc__)
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--samples", default=40)
@click.option("--systematics", default=50, help="Besides the defaults.")
@click.option("--events", default=150, help="Of each sample, in each channel.")
def main(work: Path, samples: int, systematics: int, events: int) -> None:
    work.mkdir(parents=True, exist_ok=True)
    shape = {"variable": "ht", "boundaries": [400], "up": [1.02, 0.98], "down": [0.98, 1.02]}
    content = {
        "samples": make_samples(work, samples, events),
        "models": vcb.demo_analysis().models.model_dump(),
        "systematics": {f"own_{n}": shape | {"boundaries": [300 + n]} for n in range(systematics)},
        **{channel: {"classifier": {"folds": 2}} for channel in CHANNELS},
    }
    YAML(typ="safe", pure=True).dump(content, work / "analysis.yml")
    given = f"{str(work / 'analysis.yml')!r}, {str(work / 'out')!r}"
    options = "options=vcb.RunOptions(workers=0, progress=False)"
    for stage in ("fill", "fit"):
        click.echo(f"{stage}: {measured(f'vcb.{stage}_analysis({given}, {options})')}")


if __name__ == "__main__":
    main()
