"""The resolved channel, with its events of six or more jets as a control region for tt+b."""

import awkward as ak

from vcb_coffea import Observable, Region, Score, TagPattern, shipped_processor


def ht(events: ak.Array) -> ak.Array:
    return ak.sum(events.jets.pt, axis=1)


class WithControlRegion(shipped_processor("resolved")):
    def regions(self) -> dict[str, Region]:
        tags = TagPattern(bbb=lambda n: n.B1 >= 3, bbc=lambda n: n.C1 >= 1, bb=lambda n: True)
        return {
            "few_jets": Region(
                {"tags": tags, "score": Score(self.settings.score_edges)},
                where=lambda events: ak.num(events.jets) <= 5,
                tags={"two_b_tags": lambda n: n.B1 >= 2},
            ),
            "ttb": Region(
                {"ht": Observable(ht, [0, 400, 600, 13_000], "HT [GeV]")},
                where=lambda events: ak.num(events.jets) >= 6,
                tags={"three_b_tags": lambda n: n.B1 >= 3},
            ),
        }

    def controls(self) -> dict[str, Observable]:
        return {"ht": Observable(ht, range(100, 901, 50), "HT [GeV]")}
