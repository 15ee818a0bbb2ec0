"""The resolved channel: W → bc as two small-R jets.

The fits place the threshold on the classifier score, which is an axis of the histograms.
"""

import awkward as ak
from coffea.analysis_tools import PackedSelection

from vcb_coffea.channels.processor import ChannelProcessor, Histograms
from vcb_coffea.channels.regions import UNTAGGED


class ResolvedProcessor(ChannelProcessor):
    channel = "resolved"

    def passes_tags(self, events: ak.Array) -> ak.Array:
        """Every cut on tag regions goes here, so that it also acts on sampled tags."""
        n_tags = ak.sum(events.jets.region != UNTAGGED, axis=1)
        return n_tags >= self.analysis.resolved.min_tags

    def process(self, events: ak.Array) -> Histograms:
        events = self.prepare(events)

        cuts = PackedSelection()
        enough_jets = ak.num(events.jets) >= self.analysis.selection.resolved_min_jets
        cuts.add("one_lepton_four_jets", (events.n_leptons == 1) & enough_jets)
        untagged = events[cuts.all()]
        cuts.add("three_tags", self.passes_tags(events))
        selected = events[cuts.all()]

        histograms = self.cutflow(events, cuts)
        histograms |= self.before_tagging(untagged)
        histograms |= self.fill_direct(selected, self.classify(selected))
        if self.uses_weighting(untagged):
            outcomes = self.tagging_outcomes(untagged)
            outcomes = outcomes.where(self.passes_tags(outcomes.events))
            histograms |= self.fill_weighted(outcomes, self.classify(outcomes.events))
        return histograms
