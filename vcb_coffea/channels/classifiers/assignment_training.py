"""Training one fold of the assignment network."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import awkward as ak
import numpy as np

from vcb_coffea.channels.classifiers import kinematics
from vcb_coffea.channels.classifiers.assignment import AssignmentFold, table_features
from vcb_coffea.channels.classifiers.design import ClassifierDesign, TooFewEventsError, balanced
from vcb_coffea.channels.classifiers.kinematics import Kinematics, Values
from vcb_coffea.channels.perceptron import Perceptron, descend
from vcb_coffea.channels.tags import FLAVOURS, TAGS, flavour_index
from vcb_coffea.channels.weighting.response import Examples, train_response
from vcb_coffea.config.channels import AssignmentSettings
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.identity import fold_of
from vcb_coffea.events.schema import Quark

_BATCH, _FEWEST_STEPS, _FEWEST_EVENTS = 128, 30, 4


@dataclass(frozen=True)
class AssignmentExamples:
    """Events that one of a design's hypotheses describes. Jets are the leading ones."""

    design: ClassifierDesign
    kinematics: Kinematics
    fold: Values
    hypothesis: Values
    weight: Values
    role: Values
    """Events × jets: a slot, then the leptonic b, then "no quark"."""
    flavour: Values
    tag: Values

    @classmethod
    def of(cls, events: ak.Array, design: ClassifierDesign, max_jets: int, folds: int) -> Self:
        """From events with `weight_per_fb`, and with `label`, the position of their hypothesis."""

        def of_jets(values: Values) -> Values:
            return kinematics.leading(events, values, max_jets)

        quarks, slots = of_jets(flat(events.jets.quarks)), len(design.quarks)
        role = np.full(quarks.shape, slots + 1)
        # A jet that holds several quarks goes to the first of them here, so a b takes it.
        wanted = list(enumerate([*design.quarks, Quark.LEPTONIC_TOP_B]))
        for slot, quark in sorted(wanted, key=lambda pair: pair[1] >= Quark.W_UP):
            matches = (quarks & quark > 0) & (role == slots + 1)
            role[matches & (matches.cumsum(axis=1) == 1)] = slot
        return cls(
            design=design,
            kinematics=kinematics.kinematics_of(events, max_jets, design.sees_candidate),
            fold=fold_of(events, folds),
            hypothesis=flat(events.label),
            weight=np.abs(flat(events.weight_per_fb)),
            role=role,
            flavour=of_jets(flavour_index(flat(events.jets.hadron_flavour))),
            tag=of_jets(flat(events.jets.region, np.int64)),
        )

    @property
    def n_jets(self) -> Values:
        return np.asarray(np.minimum(self.kinematics.n_jets, self.role.shape[1]))

    def arrays(self) -> Iterator[Values]:
        """All that a training learns from."""
        yield from vars(self.kinematics).values()
        yield from (self.fold, self.hypothesis, self.weight, self.role, self.flavour, self.tag)

    def require_enough(self, folds: int) -> None:
        for fold in range(folds):
            others = self.hypothesis[(self.fold != fold) & (self.n_jets > 0)]
            if len(others) < _FEWEST_EVENTS or others.all() or not others.any():
                raise TooFewEventsError(
                    f"its {len(self.fold)} preselected events are too few, or all of one class, "
                    f"to train {folds} folds of its classifier"
                )


def _inputs(events: Kinematics, slots: int) -> list[Values]:
    both = kinematics.hadronic_features(events, slots), kinematics.leptonic_features(events)
    return [features.reshape(-1, features.shape[-1]) for features in both]


def _gradients(
    networks: list[Perceptron],
    events: Kinematics,
    true_jets: Values,
    kind: Values,
    weight: Values,
) -> list[Values]:
    """Of the weighted −ln P(true kinematics and assignment), for events with as many jets."""
    size, slots = len(kind), true_jets.shape[1] - 1
    chosen, free = kinematics.choices(events.jets.shape[1], slots)
    layers = [net.layers(x) for net, x in zip(networks, _inputs(events, slots), strict=True)]
    logits = layers[0][-1].reshape(size, len(chosen), -1), layers[1][-1].reshape(size, -1, 1)
    hadronic, leptonic = (np.exp(x - x.max(axis=(1, 2), keepdims=True)) + 1e-15 for x in logits)
    allowed = free.astype(np.float32)
    slopes = [
        hadronic * (leptonic[..., 0] @ allowed.T)[..., None],
        leptonic * (hadronic.sum(axis=2) @ allowed)[..., None],
    ]
    true_choice = (chosen == true_jets[:, None, :-1]).all(axis=2).argmax(axis=1)
    found = []
    for network, own, slope, truth in zip(
        networks, layers, slopes, [(true_choice, kind), (true_jets[:, -1], 0)], strict=True
    ):
        slope /= slope.sum(axis=(1, 2), keepdims=True)
        slope[(np.arange(size), *truth)] -= 1
        slope *= weight[:, None, None]
        found += network.gradients(own, slope.reshape(own[-1].shape))
    return found


def _flavours(examples: AssignmentExamples, jets: tuple[Values, ...]) -> Values:
    """How often a jet in each role has each flavour, under each hypothesis."""
    shape = len(examples.design.hypotheses), len(examples.design.quarks) + 2, len(FLAVOURS)
    hypothesis, weight = examples.hypothesis[jets[0]], examples.weight[jets[0]]
    counts = np.full(shape, 0.5)
    place = hypothesis, examples.role[jets], examples.flavour[jets]
    scaled = balanced(hypothesis, weight) * np.bincount(hypothesis)[hypothesis] / len(hypothesis)
    np.add.at(counts, place, scaled * len(set(hypothesis)))
    return np.asarray(counts / counts.sum(axis=2, keepdims=True))


def train_assignment(
    examples: AssignmentExamples, fold: int, settings: AssignmentSettings, seed: int
) -> bytes:
    """A network that has seen no event of this fold."""
    design, rng = examples.design, np.random.default_rng([seed, fold])
    slots, hypotheses, n_jets = len(design.quarks), design.hypotheses, examples.n_jets
    kinds = list(dict.fromkeys(one.kinematics for one in hypotheses))
    kind_of = np.array([kinds.index(one.kinematics) for one in hypotheses])
    rows = np.flatnonzero(examples.fold != fold)

    # Enriched samples favour the events that a fit depends on, and the root keeps some of that.
    weight = np.zeros(len(n_jets))
    weight[rows] = balanced(examples.hypothesis[rows], np.sqrt(examples.weight[rows]))
    weight[rows] = balanced(kind_of[examples.hypothesis[rows]], weight[rows])
    in_slot = examples.role[:, None] == np.arange(slots + 1)[:, None]
    true_jets = np.where(in_slot.any(axis=2), in_slot.argmax(axis=2), n_jets[:, None])
    alike = [rows[n_jets[rows] == size] for size in np.unique(n_jets[rows])]

    first = max(alike, key=len)[:500]
    inputs = _inputs(examples.kinematics.take(first, n_jets[first[0]], np.float32), slots)
    networks = [
        Perceptron.untrained(features, settings.width, outputs, rng)
        for features, outputs in zip(inputs, (len(kinds), 1), strict=True)
    ]

    def gradients() -> list[Any]:
        parts = []
        for group in alike:
            share = _BATCH * len(group) / len(rows)
            batch = rng.choice(group, max(round(share), 1))
            events = examples.kinematics.take(batch, n_jets[batch[0]], np.float32)
            kind, scale = kind_of[examples.hypothesis[batch]], share / len(batch) / _BATCH
            parts.append(
                _gradients(networks, events, true_jets[batch], kind, weight[batch] * scale)
            )
        return [sum(part) for part in zip(*parts, strict=True)]

    steps = max(settings.epochs * len(rows) // _BATCH, _FEWEST_STEPS)
    descend([values for network in networks for values in network.parameters], gradients, steps)

    present = np.arange(examples.role.shape[1]) < n_jets[:, None]
    jets = np.nonzero(present & (examples.fold != fold)[:, None])
    flavour = examples.flavour[jets]
    features = table_features(examples.kinematics.jets[jets], flavour)
    table = train_response(Examples(features, examples.tag[jets], flavour), len(TAGS), seed, 600)
    shares = np.zeros((2, len(kinds), len(hypotheses)))
    for position, one in enumerate(hypotheses):
        shares[min(position, 1), kind_of[position], position] = one.share
    shares /= shares.sum(axis=(1, 2), keepdims=True)
    hadronic, leptonic = networks
    return AssignmentFold(hadronic, leptonic, table, _flavours(examples, jets), shares).to_bytes()
