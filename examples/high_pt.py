"""A channel of one's own: boosted events with a harder W candidate, and one more histogram."""

import awkward as ak
import hist
from coffea.analysis_tools import PackedSelection

from vcb_coffea import shipped_processor


class HighPtProcessor(shipped_processor("boosted")):
    def preselect(self, events: ak.Array, cuts: PackedSelection) -> None:
        super().preselect(events, cuts)
        cuts.add("pt_above_300", ak.fill_none(events.w_candidate.pt > 300, False))

    def process(self, events: ak.Array) -> dict[str, hist.Hist]:
        """A line in `controls` is simpler, but this can fill a histogram of any kind."""
        histograms, selected = super().process(events), self.selected(events)
        mass = hist.Hist(
            hist.axis.StrCategory([], name="dataset", growth=True),
            hist.axis.Regular(10, 60, 110, name="msd", label="Soft-drop mass [GeV]"),
            storage=hist.storage.Weight(),
        )
        mass.fill(
            dataset=self.dataset(selected).sample,
            msd=ak.drop_none(selected.w_candidate.msd),
            weight=selected.weight_per_fb,
        )
        return histograms | {"mass": mass}
