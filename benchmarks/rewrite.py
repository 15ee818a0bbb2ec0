"""The rewritten graph beside the file's own: one thread, the same batches, CPU time.

python benchmarks/rewrite.py ttbar.root

Both get unpadded batches of jets of one length, so the ratio is the rewrite's gain alone. The
file's own graph is timed with ONNX Runtime's default options and with ours; the faster counts.
"""

import tempfile
import time
from pathlib import Path

import click
import numpy as np
import onnxruntime
from published_sizes import published_size_model
from triton_speed import JETS, read_jets

from vcb_coffea import files
from vcb_coffea.tagging.batches import CPU, Layout, open_session
from vcb_coffea.tagging.cards import Model
from vcb_coffea.tagging.inputs import Particles
from vcb_coffea.tagging.plan import make_plan, run

WORTH_KEEPING = 1.5


def compare(model: Model, jets: Particles, rounds: int) -> None:
    defaults = onnxruntime.SessionOptions()
    defaults.intra_op_num_threads = 1
    sessions = {
        "own graph, default options": onnxruntime.InferenceSession(model.onnx, defaults, CPU),
        "own graph, our options": open_session(model.onnx, threads=1),
        "rewritten": open_session(make_plan(model).onnx, threads=1),
    }
    scores = [run(session, Layout(), jets) for session in sessions.values()]  # also warms them up
    seconds = np.empty((rounds, len(sessions)))
    # The ways take turns, so that all meet the same load on the machine.
    for turn in range(rounds):
        for way, session in enumerate(sessions.values()):
            start = time.process_time()
            run(session, Layout(), jets)
            seconds[turn, way] = time.process_time() - start
    medians = np.median(seconds, axis=0)
    ratios = seconds[:, medians[:-1].argmin()] / seconds[:, -1]
    click.echo(f"{model.card.kind}: {len(jets)} jets of {jets.lengths.mean():.0f} particles")
    for name, median in zip(sessions, medians, strict=True):
        click.echo(f"  {name:28}{1000 * median / len(jets):7.3f} ms a jet")
    click.echo(f"  scores differ by up to {np.abs(scores[-1] - scores[0]).max():.0e}")
    click.echo(
        f"  ratio: {np.median(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f}); "
        f"the rewrite is worth keeping from {WORTH_KEEPING}"
    )


@click.command(help=__doc__)
@click.argument("path")
@click.option("--rounds", default=5, type=click.IntRange(min=1), show_default=True)
@click.option("--models", type=Path, help="Keep the exported models in this folder.")
def main(path: str, rounds: int, models: Path | None) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        for kind, wanted in JETS.items():
            model = published_size_model(kind, models or Path(temporary))
            compare(model, read_jets(files.absolute(path), *wanted), rounds)


if __name__ == "__main__":
    main()
