"""The resolved channel: W → bc as two small-R jets.

`three_tags` is the paper's region, in which the counting fit places a threshold on the score.
`patterns` also has the events with fewer tags, which calibrate the tagger in the measurement.
"""

import awkward as ak
import numpy as np
from coffea.analysis_tools import PackedSelection

from vcb_coffea import (
    ChannelProcessor,
    ClassifierDesign,
    Hypothesis,
    Observable,
    Overlap,
    Quark,
    Region,
    Score,
    TagPattern,
)


class ResolvedProcessor(ChannelProcessor):
    topology = "resolved"

    # The three decays of the W have the same kinematics, and differ in their jets' flavours.
    classifier = ClassifierDesign(
        quarks=[Quark.HADRONIC_TOP_B, Quark.W_UP, Quark.W_DOWN],
        signal=Hypothesis("is_wcb"),
        backgrounds=[Hypothesis("w_up_flavour == 4"), Hypothesis("w_up_flavour == 2")],
        classes={"signal": "is_wcb", "background": "not is_wcb"},
    )

    def preselect(self, events: ak.Array, cuts: PackedSelection) -> None:
        enough_jets = ak.num(events.jets) >= self.analysis.selection.resolved_min_jets
        cuts.add("one_lepton_four_jets", (events.n_leptons == 1) & enough_jets)

    def regions(self) -> dict[str, Region]:
        settings, pinned = self.analysis.resolved, self.analysis.fit.thresholds
        score = Score(settings.score_edges, pinned.resolved_score)
        # An event has the first of these that it meets.
        tags = TagPattern(
            bbbb=lambda n: n.B1 >= 4,
            bbbc=lambda n: (n.B1 == 3) & (n.C1 >= 1),
            bbb=lambda n: n.B1 == 3,
            loose_bbb=lambda n: n.b >= 3,
            bbcc=lambda n: (n.b == 2) & (n.C1 >= 2),
            bbc=lambda n: (n.b == 2) & (n.C1 == 1),
            bb=lambda n: n.b == 2,
            bc=lambda n: (n.b == 1) & (n.C1 >= 1),
            b=lambda n: n.b == 1,
        )
        return {
            "three_tags": Region(
                {"d_bc": Overlap(self.analysis.boosted.d_bc_edges, pinned.d_bc), "score": score},
                tags={"three_tags": lambda n: n.tagged >= settings.min_tags},
                label="Resolved, three tags",
            ),
            "patterns": Region({"d_bc": Overlap(), "tags": tags, "score": score}, label="Resolved"),
        }

    def controls(self) -> dict[str, Observable | Score]:
        return {
            "lepton_pt": Observable(lambda e: e.lepton.pt, range(20, 221, 10), "Lepton pT [GeV]"),
            "met": Observable(lambda e: e.met.pt, range(0, 241, 15), "Missing pT [GeV]"),
            "n_jets": Observable(lambda e: ak.num(e.jets), np.arange(2.5, 9), "Jets"),
            "jet_pt": Observable(
                lambda e: e.jets.pt[:, 0], range(25, 426, 25), "Leading jet pT [GeV]"
            ),
            "n_b1": Observable(
                lambda e: ak.sum(e.jets.region == 0, axis=1), np.arange(-0.5, 5), "Jets in B1"
            ),
            "score": Score(np.linspace(0, 1, 21)),
        }
