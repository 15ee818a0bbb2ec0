"""The paper's classifier: a Particle Transformer over the lepton, missing pT and tagged jets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.classifiers.base import Classifier
from vcb_coffea.channels.classifiers.design import ClassifierDesign, TooFewEventsError, balanced
from vcb_coffea.channels.classifiers.transformer_inputs import transformer_inputs
from vcb_coffea.channels.weighting.drawn_tags import draw_tags
from vcb_coffea.config.channels import ChannelSettings
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.identity import fold_by_entry, fold_of
from vcb_coffea.tagging.cards import Model
from vcb_coffea.tagging.inference import Backend, predict
from vcb_coffea.tagging.inputs import Particles

_FEWEST_EVENTS, _BLOCK_EVENTS = 4, 100_000


@dataclass(frozen=True)
class TransformerClassifier(Classifier):
    kind = "transformer"

    max_jets: int
    sees_candidate: bool
    networks: tuple[Model, ...]
    """Network i was trained without the events of fold i."""
    mass_features: bool = False
    folds_by_entry: bool = False
    """Format version 1 took folds from an event's file and entry."""

    @property
    def n_folds(self) -> int:
        return len(self.networks)

    def fold(self, events: ak.Array) -> NDArray[np.int64]:
        return (fold_by_entry if self.folds_by_entry else fold_of)(events, self.n_folds)

    @property
    def checksums(self) -> list[str]:
        return [network.sha256 for network in self.networks]

    @property
    def caveat(self) -> str | None:
        if not self.folds_by_entry:
            return None
        return (
            "is of release 0.1.0. It does not record its cuts or tagger, and it recognises its "
            "training events only in their original files"
        )

    def score(self, events: ak.Array, backend: Backend) -> NDArray[Any]:
        inputs = transformer_inputs(events, self.sees_candidate, self.max_jets, self.mass_features)
        fold = self.fold(events)
        score = np.zeros(len(events), dtype=np.float32)
        for index, network in enumerate(self.networks):
            score[fold == index] = predict(network, inputs.take(fold == index), backend)[:, 0]
        return score


@dataclass(frozen=True)
class TransformerExamples:
    events: ak.Array
    """Preselected, with `weight_per_fb`, `label`, and `jets.chances` of each tag."""
    design: ClassifierDesign
    settings: ChannelSettings
    min_tags: int
    """It learns from events with this many tags."""

    def __len__(self) -> int:
        return len(self.events)

    def take(self, chosen: NDArray[Any]) -> "TransformerExamples":
        return replace(self, events=ak.to_packed(self.events[chosen]))

    def outside_fold(self, fold: int, folds: int) -> "TransformerExamples":
        return self.take(fold_of(self.events, folds) != fold)

    def thinned_to(self, about: int) -> "TransformerExamples":
        return self.take(np.arange(0, len(self), len(self) // about + 1))

    def arrays(self) -> Iterator[NDArray[Any]]:
        """All that a training learns from."""
        events, settings = self.events, self.settings
        yield from map(flat, (events.id, events.label, events.weight_per_fb, events.is_wcb))
        yield from map(flat, (ak.num(events.jets), events.jets.chances))
        seen = self.design.sees_candidate, settings.max_jets, settings.classifier.mass_features
        for start in range(0, len(events), _BLOCK_EVENTS):
            inputs = transformer_inputs(events[start : start + _BLOCK_EVENTS], *seen)
            yield from (inputs.features, inputs.vectors, inputs.offsets)

    def require_enough(self, folds: int) -> None:
        for fold in range(folds):
            labels = flat(self.events.label)[fold_of(self.events, folds) != fold]
            if len(labels) < _FEWEST_EVENTS or len(set(labels)) < 2:
                raise TooFewEventsError(
                    f"its {len(self)} preselected events are too few, or all of one class, to "
                    f"train {folds} folds of its classifier"
                )

    def examples(self, seed: int) -> tuple[Particles, NDArray[np.int64], NDArray[np.float32]]:
        """Inputs, labels and weights. Fresh tags show it far more mistags than were simulated."""
        chances = ak.to_numpy(ak.flatten(self.events.jets.chances))
        drawn = draw_tags(self.events, chances, self.min_tags, 1, seed + 1)
        label, weight = flat(drawn.events.label), flat(drawn.events.weight_per_fb) * drawn.weight
        # Within a class, W → bc events would otherwise weigh next to nothing.
        weight = balanced(2 * label + flat(drawn.events.is_wcb), weight)
        settings = self.settings.max_jets, self.settings.classifier.mass_features
        inputs = transformer_inputs(drawn.events, self.design.sees_candidate, *settings)
        return inputs, label, balanced(label, weight)
