"""Jets with their truth and a tagger's scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.selection import Margins, Selection
from vcb_coffea.errors import InputError
from vcb_coffea.events.arrays import category_index, flat
from vcb_coffea.events.building.assemble import assemble
from vcb_coffea.events.building.objects import Objects
from vcb_coffea.events.schema import JET_SCORES
from vcb_coffea.sources import delphes
from vcb_coffea.tagging.cards import Model
from vcb_coffea.tagging.inference import predict
from vcb_coffea.tagging.inputs import FEATURES, Particles
from vcb_coffea.training.generator import RESONANCES
from vcb_coffea.training.labels import Truth, label_names
from vcb_coffea.training.readers import label_delphes, read_record

MIN_PT, MAX_ABS_ETA = 20.0, 2.5
Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Scored:
    """Flat columns with a value for each jet.

    All have `label`, `pt`, `eta` and each discriminant or regression by its name. Small-R jets
    may have `generator_pt`. Large-R jets have `msd`, and `multijet`: no resonance in the event.
    """

    truth: Truth
    columns: Columns

    def __len__(self) -> int:
        return len(self["pt"])

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]

    def where(self, chosen: NDArray[np.bool_]) -> "Scored":
        return Scored(self.truth, {name: values[chosen] for name, values in self.columns.items()})

    def labelled(self, *patterns: str) -> "Scored":
        names = label_names(self.truth)
        wanted = [i for i, name in enumerate(names) if any(fnmatchcase(name, p) for p in patterns)]
        return self.where(np.isin(self["label"], wanted))


def joined(parts: Sequence[Columns]) -> Columns:
    """The columns that every part has. Skims may keep different scores."""
    shared = [name for name in parts[0] if all(name in part for part in parts)]
    return {name: np.concatenate([part[name] for part in parts]) for name in shared}


def smeared(particles: Particles, width: float, rng: np.random.Generator) -> Particles:
    """With impact parameters shifted at random by `width` times their errors."""
    features = particles.features.copy()
    for name in ("d0", "dz"):
        value, error = FEATURES.index(f"tanh_{name}"), FEATURES.index(f"{name}_error")
        shift = np.tanh(width * features[:, error] * rng.standard_normal(len(features)))
        below = np.maximum(1 + features[:, value] * shift, 1e-6)
        features[:, value] = (features[:, value] + shift) / below  # tanh(x + y)
    return replace(particles, features=features)


def scores_of(model: Model, particles: Particles) -> Columns:
    card, scores = model.card, predict(model, particles)
    columns = {name: card.discriminant(name, scores) for name in card.discriminants}
    return columns | {name: scores[:, card.outputs.index(name)] for name in card.regression}


def score_jets(
    leaves: delphes.Leaves, model: Model, smearing: float, rng: np.random.Generator
) -> Columns:
    """Every labelled central jet of the model's radius."""
    record = read_record(leaves)
    jets, objects = label_delphes(leaves, record, truth_for(model))
    chosen = (jets.pt > MIN_PT) & (np.abs(jets.eta) < MAX_ABS_ETA)
    jets, objects = jets.take(chosen), objects[chosen]
    (particles,) = delphes.jet_particles(leaves, objects)
    multijet = ~record.contains(objects.event, *RESONANCES)
    scores = scores_of(model, smeared(particles, smearing, rng))
    return scores | jets.columns() | {"multijet": multijet}


def score_candidates(
    leaves: delphes.Leaves, model: Model, smearing: float, rng: np.random.Generator
) -> Columns:
    """D_bc of the W candidates that the paper's selection leaves in the mass window."""
    selection = Selection()

    def score(jets: Objects, large_jets: Objects) -> Columns:
        (particles,) = delphes.jet_particles(leaves, large_jets)
        d_bc = scores_of(model, smeared(particles, smearing, rng))["d_bc"]
        return dict.fromkeys(JET_SCORES, np.zeros(len(jets))) | {"d_bc": d_bc}

    events = assemble(
        delphes.read_events(leaves), selection, Margins.at(selection), score, 0
    ).events
    events = events[~ak.is_none(events.w_candidate)]
    return {
        "d_bc": flat(events.w_candidate.d_bc),
        "category": category_index(events),
        "is_wcb": flat(events.is_wcb),
    }


def truth_for(model: Model) -> Truth:
    if model.card.kind == "event":
        raise InputError(f"model {model.card.name} is an event classifier, not a jet tagger")
    return "prongs" if model.card.kind == "large_r" else "flavour"
