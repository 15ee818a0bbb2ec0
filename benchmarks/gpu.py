"""Jets a second on a GPU, and its tag rates on real jets beside the CPU's.

python benchmarks/gpu.py ttbar/*.root --sophon published --sophon-ak4 published

It starts the server of `vcb serve` on this machine's GPUs, or uses the one at --triton. The CPU
runs each file's own graph. The status is 1 if more than 1 jet in 1,000 changes its tag region.
"""

import multiprocessing
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import click
import numpy as np
from published_sizes import tagger
from real_jets import read_jets

from vcb_coffea import files
from vcb_coffea.channels.tags import (
    FLAVOURS,
    TAGS,
    derive_thresholds,
    region_efficiencies,
    region_of,
)
from vcb_coffea.config.channels import RegionEfficiencies
from vcb_coffea.serving.serve import serving
from vcb_coffea.serving.server import free_port
from vcb_coffea.serving.settings import TritonSettings
from vcb_coffea.tagging import plan
from vcb_coffea.tagging.batches import open_session
from vcb_coffea.tagging.cards import Model
from vcb_coffea.tagging.inference import Backend, predict
from vcb_coffea.tagging.inputs import Particles

MOST_CHANGED = 1e-3
D_BC_QUANTILES = (0.5, 0.9, 0.99)
"""Large-R jets are put in four regions, between these quantiles of the CPU's D_bc."""


def own_graph_scores(model: Model, jets: Particles) -> np.ndarray:
    scores = plan.run(open_session(model.onnx, threads=1), plan.make_plan(model).layout, jets)
    return scores[:, : len(model.card.outputs)]


def regions(model: Model, flavour: np.ndarray, *scores: np.ndarray) -> list[np.ndarray]:
    """Each jet's region by each set of scores, with the thresholds that the first set gives."""
    if model.card.kind == "large_r":
        d_bc = [model.card.discriminant("d_bc", each) for each in scores]
        edges = np.quantile(d_bc[0], D_BC_QUANTILES, method="midpoint")
        return [np.digitize(each, edges) for each in d_bc]
    b_and_c = [[model.card.discriminant(f"prob_{x}", each) for x in "bc"] for each in scores]
    at = derive_thresholds(flavour, *b_and_c[0], np.ones(len(flavour)), RegionEfficiencies())
    return [region_of(*each, at) for each in b_and_c]


def compare(model: Model, flavour: np.ndarray, on_cpu: np.ndarray, served: np.ndarray) -> bool:
    """Print how the two differ, and say whether their tags agree."""
    before, after = regions(model, flavour, on_cpu, served)
    if model.card.kind == "small_r":
        click.echo(f"  {'% of jets':16}" + "".join(f"{tag:>9}" for tag in TAGS))
        rates = {
            where: region_efficiencies(flavour, tags, np.ones(len(tags)))
            for where, tags in (("CPU", before), ("served", after))
        }
        for name in (name for name in FLAVOURS if name in rates["CPU"]):
            for where, table in rates.items():
                cells = "".join(f"{100 * rate:9.3f}" for rate in table[name].values())
                click.echo(f"  {f'{name}, {where}':16}{cells}")
    moved = np.abs(served - on_cpu).max(axis=1)
    click.echo(f"  a jet's scores move by {np.median(moved):.1e} (median) to {moved.max():.1e}")
    click.echo(f"  {np.count_nonzero(before != after)} of {len(before)} jets change region")
    return bool(np.mean(before != after) <= MOST_CHANGED)


def jets_a_second(model: Model, jets: Particles, backend: Backend, seconds: float, start) -> float:
    """Of one client, which begins once all are connected."""
    predict(model, jets, backend)
    start.wait(timeout=600)
    began, done = time.perf_counter(), 0
    while (passed := time.perf_counter() - began) < seconds:
        done += len(predict(model, jets, backend))
    return done / passed


def print_speeds(
    model: Model, jets: Particles, server: Backend, clients: tuple[int, ...], seconds: float
) -> None:
    ways = [("one CPU core", Backend(), 1), *((f"{n} client(s)", server, n) for n in clients)]
    spawning = multiprocessing.get_context("spawn")
    with spawning.Manager() as manager, ProcessPoolExecutor(max(clients), spawning) as pool:
        for name, backend, count in ways:
            client = partial(jets_a_second, model, jets, backend, seconds, manager.Barrier(count))
            rates = [pool.submit(client) for _ in range(count)]
            click.echo(f"  {name:16}{sum(rate.result() for rate in rates):9.0f} jets/s")


def print_gpus() -> None:
    query = "--query-gpu=name,driver_version,memory.used", "--format=csv,noheader"
    click.echo(subprocess.check_output(["nvidia-smi", *query], text=True).strip())


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, required=True)
@click.option("--sophon", metavar="M", help="By default the published size, with random weights.")
@click.option("--sophon-ak4", metavar="M", help="Likewise. Tag rates need trained weights.")
@click.option("--triton", metavar="HOST:PORT", help="A running server that has these taggers.")
@click.option("--device", type=click.Choice(["gpu", "cpu"]), default="gpu", show_default=True)
@click.option("--instances", type=click.IntRange(min=1), default=2, show_default=True)
@click.option("--unfolded", is_flag=True, help="Serve each file's own graph.")
@click.option("--clients", type=click.IntRange(min=1), multiple=True, default=(1, 8))
@click.option("--seconds", type=click.FloatRange(min=0.01), default=5.0, help="For each timing.")
@click.option("--jets", "most", type=click.IntRange(min=1), default=20_000, help="Of each kind.")
def main(
    paths: tuple[str, ...],
    sophon: str | None,
    sophon_ak4: str | None,
    triton: str | None,
    device: str,
    instances: int,
    unfolded: bool,
    clients: tuple[int, ...],
    seconds: float,
    most: int,
) -> None:
    taggers = [tagger(sophon_ak4, "small_r"), tagger(sophon, "large_r")]
    urls, agree = [files.absolute(path) for path in paths], True
    with ExitStack() as stack:
        if triton is None:
            with patch.object(plan, "fold", (lambda _: None) if unfolded else plan.fold):
                started = serving(taggers, free_port(), gpu=device == "gpu", instances=instances)
                triton = stack.enter_context(started).url
            if device == "gpu":
                stack.callback(print_gpus)  # ONNX Runtime keeps its memory, so this is the peak
        server = Backend(triton=TritonSettings.parse({"url": triton}, "--triton"))
        for model in taggers:
            jets, flavour = read_jets(urls, model.card.kind, most)
            jets = jets.take(slice(None), model.card.inputs.max_particles)
            length = jets.lengths.mean()
            click.echo(f"{model.card.name}: {len(jets)} jets of {length:.0f} particles on average")
            served = predict(model, jets, server)
            agree &= compare(model, flavour, own_graph_scores(model, jets), served)
            print_speeds(model, jets, server, clients, seconds)
    if not agree:
        raise click.ClickException("the server's tags differ from the CPU's")


if __name__ == "__main__":
    main()
