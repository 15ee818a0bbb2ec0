"""One channel for each lepton flavour, and one for dileptonic ttbar, in which no W decays to bc."""

import awkward as ak
from coffea.analysis_tools import PackedSelection

from vcb_coffea import ChannelProcessor, Observable, Region, Score, TagPattern, shipped_processor

VERTICES = Observable(lambda events: events.Vertex_size, range(10, 56, 5), "Vertices")


class Electron(shipped_processor("resolved")):
    """It has the shipped channel's classifier, trained on its own events."""

    flavour = 11

    def preselect(self, events: ak.Array, cuts: PackedSelection) -> None:
        cuts.add("one_lepton", events.n_leptons == 1)
        cuts.add("flavour", events.lepton.flavour == self.flavour)
        cuts.add("four_jets", ak.num(events.jets) >= 4)

    def regions(self) -> dict[str, Region]:
        tags = TagPattern(
            bbb=lambda n: n.b >= 3,
            bbc=lambda n: (n.b == 2) & (n.C1 >= 1),
            bb=lambda n: n.b == 2,
            b=lambda n: n.b == 1,
        )
        return {"tags": Region({"tags": tags, "score": Score(self.settings.score_edges)})}

    def controls(self) -> dict[str, Observable]:
        return {"vertices": VERTICES}


class Muon(Electron):
    flavour = 13


def dilepton_mass(events: ak.Array) -> ak.Array:
    return (events.leptons[:, 0] + events.leptons[:, 1]).mass


class Dilepton(ChannelProcessor):
    topology = "resolved"

    def preselect(self, events: ak.Array, cuts: PackedSelection) -> None:
        cuts.add("two_leptons", events.n_leptons == 2)
        cuts.add("opposite_charges", ak.sum(events.leptons.charge, axis=1) == 0)

    def regions(self) -> dict[str, Region]:
        tags = TagPattern(bbb=lambda n: n.b >= 3, bb=lambda n: n.b == 2, b=lambda n: n.b == 1)
        return {"tags": Region({"tags": tags})}

    def controls(self) -> dict[str, Observable]:
        mass = Observable(dilepton_mass, range(0, 301, 30), "Dilepton mass [GeV]")
        return {"mass": mass, "vertices": VERTICES}
