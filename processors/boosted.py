"""The boosted channel: W → bc inside one large-R jet.

The fits place the thresholds on D_bc and the classifier score, which are axes of the histograms.
"""

import awkward as ak
from coffea.analysis_tools import PackedSelection

from vcb_coffea.channels.classifier_inputs import jets_outside_candidate
from vcb_coffea.channels.processor import ChannelProcessor, Histograms


class BoostedProcessor(ChannelProcessor):
    channel = "boosted"

    def process(self, events: ak.Array) -> Histograms:
        events = self.prepare(events)

        # Tagged events have passed the trigger, and have a w_candidate only in the mass window.
        cuts = PackedSelection()
        cuts.add("mass_window", ~ak.is_none(events.w_candidate))
        histograms = self.cutflow(events, cuts)

        selected = events[cuts.all()]
        selected = jets_outside_candidate(selected, self.analysis.boosted.min_jet_dr)
        score = self.classify(selected)

        histograms |= self.before_tagging(selected)
        histograms |= self.fill_direct(selected, score)
        if self.uses_weighting(selected):
            # The classifier does not see D_bc, so one score serves every outcome.
            histograms |= self.fill_weighted(self.tagging_outcomes(selected), score)
        return histograms
