"""Labels and weights with which the event classifiers are trained."""

from dataclasses import dataclass, replace
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.classifier_inputs import classifier_inputs, jets_outside_candidate
from vcb_coffea.channels.setup import Setup
from vcb_coffea.channels.weighting import sample_tags
from vcb_coffea.errors import VcbError
from vcb_coffea.events.arrays import category_index, flat
from vcb_coffea.events.identity import fold_of, split_of
from vcb_coffea.tagging.inputs import Particles

# The boosted classifier's class for each of CATEGORIES.
_BOOSTED_CLASS = np.array([2, 1, 1, 0, 3, 4])
# A few heavy events, from a thinly simulated sample, must not steer the training.
_MAX_WEIGHT = 20.0
_MIN_EVENTS = 4
_W_TO_BC = 8.4e-4


class TooFewEventsError(VcbError):
    """A classifier cannot be trained, so its channel cannot run."""


def _balanced(label: NDArray[Any], weight: NDArray[Any]) -> NDArray[np.float32]:
    """Weights near 1 with which every class counts alike, as far as the limit on each allows."""
    weight = np.abs(weight)
    for _ in range(3):
        sums = np.bincount(label, weight)
        share = np.divide(weight, sums[label], np.zeros(len(weight)), where=weight > 0)
        weight = np.minimum(share * len(weight) / max(np.count_nonzero(sums), 1), _MAX_WEIGHT)
    return np.asarray(weight, dtype=np.float32)


@dataclass(frozen=True)
class TrainingEvents:
    events: ak.Array
    """Preselected, with `weight_per_fb` and `jets.region`."""
    channel: str
    setup: Setup

    def __len__(self) -> int:
        return len(self.events)

    def take(self, chosen: NDArray[Any]) -> "TrainingEvents":
        return replace(self, events=ak.to_packed(self.events[chosen]))

    def outside_fold(self, fold: int, folds: int) -> "TrainingEvents":
        return self.take(fold_of(self.events, folds) != fold)

    def require_enough(self, folds: int) -> None:
        for fold in range(folds):
            _, labels, _ = self.outside_fold(fold, folds).thinned_to(10_000).examples(0)
            if len(labels) < _MIN_EVENTS or len(set(labels)) < 2:
                raise TooFewEventsError(
                    f"the {len(self)} events that pass the {self.channel} preselection are too "
                    f"few, or all of one class, to train {folds} folds of its classifier"
                )

    def thinned_to(self, about: int) -> "TrainingEvents":
        return self.take(np.arange(0, len(self), len(self) // about + 1))

    def examples(self, seed: int) -> tuple[Particles, NDArray[np.int64], NDArray[np.float32]]:
        """Inputs, labels and weights."""
        analysis, boosted = self.setup.analysis, self.channel == "boosted"
        events, weight = self.events, flat(self.events.weight_per_fb)
        if (tag_map := self.setup.maps.get("resolved")) is not None:
            # Fresh tags for each pass show the network far more mistags than were simulated.
            outcomes = sample_tags(
                events,
                split_of(events, analysis.tuning_fraction),
                tag_map,
                min_tags=0 if boosted else analysis.resolved.min_tags,
                samplings=1,
                seed=seed + 1,
            )
            events, weight = outcomes.events, weight[outcomes.parent] * outcomes.probability[:, 0]
        if boosted:
            events = jets_outside_candidate(events, analysis.boosted.min_jet_dr)
            label = _BOOSTED_CLASS[category_index(events)]
            # Outside the candidate a matched W → bc looks like any matched W, and is as useful.
            matched_signal = flat(events.is_wcb) & (label == 0)
            weight = np.where(matched_signal, weight / _W_TO_BC, weight)
        else:
            label = np.where(flat(events.is_wcb), 0, 1)
        section = getattr(analysis, self.channel)
        inputs = classifier_inputs(
            events, self.channel, section.max_jets, section.classifier.mass_features
        )
        return inputs, label, _balanced(label, weight)
