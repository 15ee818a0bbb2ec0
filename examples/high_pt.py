"""A channel of one's own: boosted events with a harder W candidate, and its mass spectrum."""

import awkward as ak
import hist
from coffea.analysis_tools import PackedSelection

from vcb_coffea.channels.classifier_inputs import jets_outside_candidate
from vcb_coffea.channels.processor import ChannelProcessor, Histograms


class HighPtProcessor(ChannelProcessor):
    channel = "boosted"  # whose events, normalisation and classifier to use

    def process(self, events: ak.Array) -> Histograms:
        events = self.prepare(events)

        cuts = PackedSelection()
        cuts.add("mass_window", ~ak.is_none(events.w_candidate))
        cuts.add("pt_above_300", ak.fill_none(events.w_candidate.pt > 300, False))
        histograms = self.cutflow(events, cuts)

        selected = jets_outside_candidate(events[cuts.all()], self.analysis.boosted.min_jet_dr)
        histograms |= self.before_tagging(selected)
        histograms |= self.fill_direct(selected, self.classify(selected))

        mass = hist.Hist(
            hist.axis.StrCategory([], name="dataset", growth=True),
            hist.axis.Regular(10, 60, 110, name="msd", label="Soft-drop mass [GeV]"),
            storage=hist.storage.Weight(),
        )
        mass.fill(
            dataset=self.dataset(events).sample,
            msd=ak.drop_none(selected.w_candidate.msd),
            weight=selected.weight_per_fb,
        )
        return histograms | {"mass": mass}
