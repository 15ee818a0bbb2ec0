"""One worker's tagging by the wall clock, with a real Triton server behind an added delay.

python benchmarks/overlap.py ttbar.root

It compares a worker that waits for each network in turn with one that goes on meanwhile. On a
CPU, the server needs a core of its own for each network.
"""

import multiprocessing
import queue
import socket
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from unittest.mock import patch

import click
from published_sizes import tagger

from vcb_coffea import files
from vcb_coffea.config.selection import Selection
from vcb_coffea.serving.serve import serving
from vcb_coffea.serving.server import LOOPBACK, TritonServer, free_port
from vcb_coffea.serving.settings import TritonSettings
from vcb_coffea.sources import detect
from vcb_coffea.sources.base import TagJob
from vcb_coffea.sources.delphes import tag, tree
from vcb_coffea.tagging.inference import Backend, predict


def forward(source: socket.socket, sink: socket.socket, delay: float) -> None:
    """Everything arrives `delay` seconds later, however much there is."""
    travelling: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def receive() -> None:
        with suppress(OSError):
            while data := source.recv(2**22):
                travelling.put((time.monotonic() + delay, data))

    def deliver() -> None:
        with suppress(OSError):
            while True:
                due, data = travelling.get()
                time.sleep(max(0, due - time.monotonic()))
                sink.sendall(data)

    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    for work in (receive, deliver):
        threading.Thread(target=work, daemon=True).start()


def relay(listener: socket.socket, port: int, round_trip: float) -> None:
    while True:
        client, _ = listener.accept()
        upstream = socket.create_connection((LOOPBACK, port))
        forward(client, upstream, round_trip / 2)
        forward(upstream, client, round_trip / 2)


@contextmanager
def far_away(server: TritonServer, round_trip: float) -> Iterator[Backend]:
    """The delay has a process of its own, or it would compete with the worker for Python's lock."""
    with socket.create_server((LOOPBACK, 0)) as listener:
        spawning = multiprocessing.get_context("spawn")
        line = spawning.Process(target=relay, args=(listener, server.port, round_trip))
        line.start()
        try:
            yield Backend(triton=TritonSettings(url=f"{LOOPBACK}:{listener.getsockname()[1]}"))
        finally:
            line.kill()


@contextmanager
def waiting_in_turn() -> Iterator[None]:
    def one_by_one(backend, *requests):
        return [predict(model, jets, backend) for model, jets in requests]

    with ExitStack() as patches:
        patches.enter_context(patch.object(tag, "predict_together", one_by_one))
        patches.enter_context(patch.object(tree, "OVERLAPPING_BLOCK_EVENTS", tree.MAX_BLOCK_EVENTS))
        yield


def events_a_second(file: detect.RootFile, job: TagJob, rounds: int) -> float:
    seconds = []
    for _ in range(rounds + 1):  # the first connects and compiles
        start = time.perf_counter()
        for chunk in file.chunks(0, file.entries):
            tag.tag_chunk(chunk, job)
        seconds.append(time.perf_counter() - start)
    return file.entries / statistics.median(seconds[1:])


@click.command(help=__doc__)
@click.argument("path")
@click.option("--sophon", metavar="M", help="By default the published size, with random weights.")
@click.option("--sophon-ak4", metavar="M", help="Likewise.")
@click.option("--device", type=click.Choice(["gpu", "cpu"]), default="gpu", show_default=True)
@click.option("--delay", "delays", type=click.IntRange(min=0), multiple=True, default=(0, 20, 100))
@click.option("--rounds", default=5, type=click.IntRange(min=1), show_default=True)
def main(
    path: str,
    sophon: str | None,
    sophon_ak4: str | None,
    device: str,
    delays: tuple[int, ...],
    rounds: int,
) -> None:
    small_r, large_r = tagger(sophon_ak4, "small_r"), tagger(sophon, "large_r")
    job = TagJob(Selection(), Backend(), sophon=large_r, sophon_ak4=small_r)
    file = detect.probe(files.absolute(path))
    click.echo(f"Events a second. In the worker: {events_a_second(file, job, rounds):.0f}")
    click.echo(f"{'round trip, ms':>14}{'in turn':>12}{'overlapped':>12}")
    gpu = device == "gpu"
    with serving([small_r, large_r], free_port(), gpu=gpu, instances=2 if gpu else 1) as server:
        for delay in delays:
            with far_away(server, delay / 1000) as backend:
                served = replace(job, backend=backend)
                with waiting_in_turn():
                    in_turn = events_a_second(file, served, rounds)
                overlapped = events_a_second(file, served, rounds)
            click.echo(f"{delay:14}{in_turn:12.0f}{overlapped:12.0f}")


if __name__ == "__main__":
    main()
