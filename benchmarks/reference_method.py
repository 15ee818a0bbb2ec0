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
from vcb_coffea.sources.delphes.objects import delta_r
from vcb_coffea.sources.delphes.select import select

from vcb_coffea.config.selection import JetCuts, Selection
from vcb_coffea.sources import delphes
from vcb_coffea.tagging.cards import Model
from vcb_coffea.tagging.inputs import MAX_PARTICLES, Particles

PRESELECTION = Selection(jet=JetCuts(min_pt=20))


@dataclass
class Calls:
    """How many calls one network gets, and the inputs of some of them."""

    count: int = 0
    examples: list[Particles] = field(default_factory=list)

    def add(self, leaves: delphes.Leaves, jets: delphes.Objects, keep: int) -> None:
        wanted = min(len(jets), keep - sum(map(len, self.examples)))
        self.examples += delphes.jet_particles(leaves, jets[np.arange(wanted)])
        self.count += len(jets)


def find_calls(urls: list[str], keep: int) -> tuple[Calls, Calls]:
    """Those of SophonAK4 and of Sophon, with the inputs of the first `keep` of each."""
    small_r, large_r = Calls(), Calls()
    cuts = PRESELECTION.w_candidate
    for leaves in (leaves for url in urls for leaves in delphes.open_blocks(url)):
        selected = select(leaves, PRESELECTION)
        jets = delphes.read_objects(leaves, delphes.SMALL_R)
        for channel in (selected.has_w_candidate, selected.one_lepton_four_jets):
            small_r.add(leaves, jets[channel[jets.event]], keep)
        jets = delphes.read_objects(leaves, delphes.LARGE_R)
        distance = delta_r(jets, *(selected.lepton[name][jets.event] for name in ("eta", "phi")))
        good = (jets.pt >= cuts.min_pt) & (abs(jets.eta) < cuts.max_abs_eta)
        good &= selected.trigger[jets.event] & (distance > cuts.min_lepton_dr)
        large_r.add(leaves, jets[good], keep)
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
