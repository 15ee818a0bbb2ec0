"""For one block of a channel's events: the chance of each tag, D_bc bin and outcome."""

import sys
from collections.abc import Iterator
from functools import cached_property

import awkward as ak
import numpy as np

from vcb_coffea.channels.classifiers.assignment import MAX_JETS
from vcb_coffea.channels.declaration import ChannelDeclaration
from vcb_coffea.channels.weighting import outcomes
from vcb_coffea.channels.weighting.features import candidate_features, jet_features
from vcb_coffea.channels.weighting.response import REPLICAS
from vcb_coffea.events.arrays import flat
from vcb_coffea.histograms.layout import Array


class Chances:
    """`unshifted` are the block's events before any cut or shift. Their jets' `row` numbers them,
    so that a shifted jet keeps the response of the one that it was."""

    def __init__(
        self, channel: ChannelDeclaration, cells: outcomes.OutcomeCells, unshifted: ak.Array
    ) -> None:
        self.channel, self.cells, self._unshifted = channel, cells, unshifted
        self._responses = channel.setup.responses
        self._classifier = channel.setup.classifiers.get(channel.name)

    @property
    def summed_jets(self) -> int:
        """How many of an event's jets have their tags replaced."""
        settings = self.channel.settings
        if self._classifier is None or self._classifier.sums_over_tags:
            return min(settings.max_jets, MAX_JETS)
        return sys.maxsize if settings.samplings else 0

    @property
    def follow_large_jets(self) -> bool:
        return self._classifier is not None and self._classifier.sees_large_jets

    @cached_property
    def _jet_features(self) -> Array:
        return jet_features(self._unshifted)

    def of_tags(self, events: ak.Array, factors: Array, with_replicas: bool) -> outcomes.Tagging:
        response, features = (
            self._responses.jets,
            self._jet_features[flat(events.jets.row, np.int64)],
        )
        assert response is not None
        chances = response(features)[..., None] * factors
        if with_replicas:
            chances = np.concatenate([chances, response.varied(features)], axis=2)
            factors = np.pad(factors, ((0, 0), (0, 0), (0, len(REPLICAS))), constant_values=1)
        return outcomes.Tagging(chances, factors)

    def of_d_bc(self, events: ak.Array, region: str, columns: int) -> Array:
        """Events × bins × variations, of which the last are the replicas if there are several."""
        if (edges := self.channel.declared[region].edges_of("d_bc")) is None:
            return np.ones((len(events), 1, columns))
        response, rows = self._responses.candidates[edges], flat(events.w_candidate.row)
        features = candidate_features(ak.flatten(self._unshifted.large_jets)[rows])
        chances = np.repeat(response(features)[..., None], columns, axis=2)
        if columns > 1:
            chances[..., -len(REPLICAS) :] = response.varied(features)
        return chances

    def of_outcomes(
        self, events: ak.Array, tagging: outcomes.Tagging
    ) -> Iterator[outcomes.Outcomes]:
        classifier, channel = self._classifier, self.channel
        if classifier is None or classifier.sums_over_tags:
            parts = outcomes.exact_outcomes(
                events, tagging, self.cells, classifier, self.summed_jets
            )
        else:
            draws, backend = (channel.settings.samplings, channel.min_tags), channel.setup.backend
            parts = outcomes.drawn_outcomes(events, tagging, self.cells, classifier, backend, draws)
        return outcomes.in_batches(parts)
