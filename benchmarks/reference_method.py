"""The network calls that the authors' two analyzers make (PKU-Hep-Group/boosted-wcb).

Each channel has its own analyzer. In an event that passes its preselection, it sends every
stored small-R jet through SophonAK4, one a call, padded to 128. The boosted one does the same
with Sophon for every selected large-R jet. Only those calls are timed: the analyzers' reading,
input building and writing count as free.
"""

import time
from dataclasses import dataclass, field

import numpy as np
import onnxruntime

from vcb_coffea.config.selection import JetCuts, Margins, Selection
from vcb_coffea.events.building.objects import Objects
from vcb_coffea.events.building.select import select
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.sources import delphes
from vcb_coffea.tagging.cards import Model
from vcb_coffea.tagging.inputs import MAX_PARTICLES, Particles

PRESELECTION = Selection(jet=JetCuts(min_pt=20))


@dataclass
class Calls:
    """How many calls one network gets, and the inputs of some of them."""

    count: int = 0
    examples: list[Particles] = field(default_factory=list)

    def add(self, leaves: delphes.Leaves, jets: Objects, keep: int) -> None:
        wanted = min(len(jets), keep - sum(map(len, self.examples)))
        self.examples += delphes.jet_particles(leaves, jets[np.arange(wanted)])
        self.count += len(jets)


def find_calls(urls: list[str], keep: int) -> tuple[Calls, Calls]:
    """Those of SophonAK4 and of Sophon, with the inputs of the first `keep` of each."""
    small_r, large_r = Calls(), Calls()
    for leaves in (leaves for url in urls for leaves in delphes.open_blocks(url)):
        raw = delphes.read_events(leaves)
        selected = select(raw, PRESELECTION, Margins.at(PRESELECTION))
        n_jets, n_large = (
            np.bincount(jets.event, minlength=len(raw))
            for jets in (selected.jets, selected.large_jets)
        )
        for topology in TOPOLOGIES.values():
            passes = topology.may_pass(selected.n_leptons, n_jets, n_large, PRESELECTION)
            small_r.add(leaves, raw.jets[passes[raw.jets.event]], keep)
        large_r.add(leaves, selected.large_jets, keep)
    return small_r, large_r


class OneJetACall:
    """The unmodified file, with all of ONNX Runtime's own optimisations, on one thread."""

    def __init__(self, model: Model, jets: Particles) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model.onnx, options, ["CPUExecutionProvider"])
        self._inputs = [jets.take([jet]).padded(MAX_PARTICLES) for jet in range(len(jets))]

    def scores(self) -> np.ndarray:
        return np.concatenate([self._session.run(None, inputs)[0] for inputs in self._inputs])

    def cpu_seconds_a_call(self) -> float:
        start = time.process_time()
        self.scores()
        return (time.process_time() - start) / len(self._inputs)
