"""Rows a second from the authors' ntuples to tagged events, on one core, in CPU time.

python benchmarks/ntuples.py ttbar_boosted.root ttbar_resolved.root
"""

import tempfile
import time
from pathlib import Path

import click
import numpy as np
import uproot

from vcb_coffea.config.selection import Selection
from vcb_coffea.events.origin import Recipe
from vcb_coffea.events.store import to_parquet
from vcb_coffea.sources import detect
from vcb_coffea.sources.base import TagJob
from vcb_coffea.tagging.inference import Backend

BASKET_ROWS = 5000


def enlarged(source: str, rows: int, destination: Path) -> str:
    """A file of `rows` drawn from the source's. Repeats compress better than real rows do."""
    with uproot.open(source) as file:
        arrays = file["tree"].arrays(how=dict)
        size, compression = file["tree"].num_entries, file.file.compression
    random = np.random.default_rng(0)
    with uproot.recreate(destination, compression=compression) as file:
        file.mktree("tree", {name: array.type.content for name, array in arrays.items()})
        for _ in range(rows // BASKET_ROWS):
            chosen = random.integers(size, size=BASKET_ROWS)
            file["tree"].extend({name: array[chosen] for name, array in arrays.items()})
    return str(destination)


def rate(url: str) -> float:
    start, job = time.process_time(), TagJob(Selection(), Backend())
    file = detect.probe(url)
    for chunk in file.chunks(0, file.entries):
        to_parquet(detect.tag_chunk(job, file.kind, chunk, Recipe(selection=job.selection)))
    return file.entries / (time.process_time() - start)


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False))
@click.option("--rows", default=200_000, help="Smaller files are enlarged to this many rows.")
def main(paths: tuple[str, ...], rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for path in paths:
            small = detect.probe(path).entries < rows
            url = enlarged(path, rows, Path(folder) / "large.root") if small else path
            best = max(rate(url) for _ in range(3))
            click.echo(f"{Path(path).name}{' (enlarged)' * small}: {best:,.0f} rows/s")


if __name__ == "__main__":
    main()
