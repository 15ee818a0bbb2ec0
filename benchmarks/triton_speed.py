"""Jets a second in this process and through Triton, by request size and requests in flight.

python benchmarks/triton_speed.py ttbar.root

Both sides get one thread for the network. Wall-clock figures need a quiet machine.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import click
import numpy as np
import psutil
from published_sizes import published_size_model
from real_jets import read_jets

from vcb_coffea import files
from vcb_coffea.serving.serve import serving
from vcb_coffea.serving.server import free_port
from vcb_coffea.serving.settings import TritonSettings
from vcb_coffea.tagging.inference import Backend, predict

JETS = {"small_r": 3000, "large_r": 300}
"""The most jets to time."""


def cpu_seconds() -> float:
    """Of this process and the server's."""
    children = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in children)


def timed(call: Callable[[], object]) -> np.ndarray:
    """Wall-clock and CPU seconds."""
    cpu, wall = cpu_seconds(), time.perf_counter()
    call()
    return np.array([time.perf_counter() - wall, cpu_seconds() - cpu])


@click.command(help=__doc__)
@click.argument("path")
@click.option("--rounds", default=3, type=click.IntRange(min=1), show_default=True)
@click.option("--models", type=Path, help="Keep the exported models in this folder.")
def main(path: str, rounds: int, models: Path | None) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        taggers = [published_size_model(kind, models or Path(temporary)) for kind in JETS]
    with serving(taggers, free_port(), instances=1) as server:
        for model in taggers:
            jets, _ = read_jets([files.absolute(path)], model.card.kind, JETS[model.card.kind])
            ways = {"local": Backend()}
            for size, in_flight in product((16, 64, 256), (1, 4)):
                settings = {"jets_a_request": size, "requests_in_flight": in_flight}
                triton = TritonSettings(url=server.url, **settings)
                ways[f"Triton, {size} x {in_flight}"] = Backend(triton=triton)
            for backend in ways.values():
                predict(model, jets.take(slice(20)), backend)
            # The ways take turns, so that all meet the same load on the machine.
            times = [
                [timed(partial(predict, model, jets, backend)) for backend in ways.values()]
                for _ in range(rounds)
            ]
            rates = len(jets) / np.median(times, axis=0)
            length = jets.lengths.mean()
            click.echo(f"\n{model.card.kind}: {len(jets)} jets of {length:.0f} particles")
            click.echo(f"{'jets a request x in flight':28}{'jets/s':>16}{'jets/CPU-s':>16}")
            for name, rate in zip(ways, rates, strict=True):
                cells = (f"{r:9.0f} ({s:4.0%})" for r, s in zip(rate, rate / rates[0], strict=True))
                click.echo(f"{name:28}{''.join(cells)}")


if __name__ == "__main__":
    main()
