"""The boosted channel: W → bc inside one large-R jet.

The fits place the thresholds on D_bc and the classifier score, which are the region's axes.
"""

import awkward as ak
import numpy as np
from coffea.analysis_tools import PackedSelection

from vcb_coffea import (
    ChannelProcessor,
    ClassifierDesign,
    DBc,
    Hypothesis,
    Observable,
    Quark,
    Region,
    Score,
)


class BoostedProcessor(ChannelProcessor):
    topology = "boosted"

    # Is the candidate the W, with two b jets outside? Or is it a top's b with the W's c quark,
    # which leaves the W's other quark outside? Few other jets pass D_bc.
    classifier = ClassifierDesign(
        sees_candidate=True,
        quarks=[Quark.HADRONIC_TOP_B | Quark.W_UP | Quark.W_DOWN],
        signal=Hypothesis('category == "w_qq"', kinematics="W"),
        backgrounds=[
            Hypothesis('category == "top_bc"', share=0.8, kinematics="b and c"),
            Hypothesis('category in ("top_bqq", "non", "qcd")', share=0.2, kinematics="other"),
        ],
        classes={
            "w_qq": 'category == "w_qq"',
            "top_bc_or_bq": 'category in ("top_bc", "top_bq")',
            "top_bqq": 'category == "top_bqq"',
            "non": 'category == "non"',
            "qcd": 'category == "qcd"',
        },
    )

    def preselect(self, events: ak.Array, cuts: PackedSelection) -> None:
        # Tagged events have passed the trigger, and have a w_candidate only in the mass window.
        cuts.add("mass_window", ~ak.is_none(events.w_candidate))

    def objects(self, events: ak.Array) -> ak.Array:
        distance = events.jets.deltaR(ak.drop_none(events.w_candidate, axis=0))
        outside = events.jets[distance > self.analysis.boosted.min_jet_dr]
        return ak.with_field(events, outside, "jets")

    def regions(self) -> dict[str, Region]:
        settings, pinned = self.analysis.boosted, self.analysis.fit.thresholds
        d_bc = DBc(settings.d_bc_edges, pinned.d_bc)
        score = Score(settings.score_edges, pinned.boosted_score)
        return {"candidates": Region({"d_bc": d_bc, "score": score}, label="Boosted")}

    def controls(self) -> dict[str, Observable | DBc | Score]:
        return {
            "msd": Observable(
                lambda e: e.w_candidate.msd, range(50, 131, 5), "W candidate m_SD [GeV]"
            ),
            "w_pt": Observable(
                lambda e: e.w_candidate.pt, range(200, 601, 25), "W candidate pT [GeV]"
            ),
            "n_jets": Observable(
                lambda e: ak.num(e.jets), np.arange(-0.5, 7), "Jets outside the candidate"
            ),
            "d_bc": DBc(np.linspace(0, 1, 21)),
            "score": Score(np.linspace(0, 1, 21)),
        }
