"""How `vcb tag` scales with workers and events.

    python benchmarks/scaling.py ttbar/*.root --sophon M --sophon-ak4 M

Give a multiple of 20 files of like size, on an otherwise idle machine.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

from distributed import Client, LocalCluster

import vcb_coffea as vcb
from vcb_coffea.errors import BadFileError
from vcb_coffea.sources.patterns import expand_given


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def timed(client: Client, files: list[str], models: dict[str, str]) -> tuple[int, float]:
    with tempfile.TemporaryDirectory() as out:
        options = vcb.RunOptions(client=client, progress=False)
        start = time.perf_counter()
        events = vcb.tag_files(files, out, **models, options=options).new_events
        return events, time.perf_counter() - start


def scaling(files: list[str], models: dict[str, str]) -> None:
    print("workers   events  seconds  events/s  peak MB a worker")
    for workers, amounts in ((1, (len(files) // 10, len(files))), (2, (len(files),))):
        settings = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(n_workers=workers, **settings) as cluster, Client(cluster) as client:
            timed(client, files[: 2 * workers], models)  # imports, and loading the models
            for amount in amounts:
                events, seconds = timed(client, files[:amount], models)
                peak = max(client.run(peak_megabytes).values())
                print(f"{workers:7} {events:8} {seconds:8.1f} {events / seconds:9.0f} {peak:9.0f}")


def first_task(models: dict[str, str], count: int = 10_000) -> None:
    """Until a worker has opened the first of many files. They are empty, so the run ends there."""
    with tempfile.TemporaryDirectory() as folder:
        for index in range(count):
            Path(folder, f"{index}.root").touch()
        start = time.perf_counter()
        try:
            vcb.tag_files(f"{folder}/*.root", f"{folder}/out", **models)
        except BadFileError:
            print(f"first task of {count} files done after {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--sophon", default="compact")
    parser.add_argument("--sophon-ak4", default="compact")
    arguments = parser.parse_args()
    taggers = {"sophon": arguments.sophon, "sophon_ak4": arguments.sophon_ak4}
    scaling(expand_given(arguments.files), taggers)
    first_task(taggers)
