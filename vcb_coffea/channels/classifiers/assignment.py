"""A likelihood ratio: a network assigns jets to quarks, and the tags' chances are calculated.

For kinematics x and tags t, a hypothesis has the likelihood Σ_a P(a | x) Π_j P(t_j | a), where an
assignment a says which quark, if any, made each jet. Only P(a | x) is learnt by the network, so
every event teaches it something, however common its tags.
"""

import hashlib
import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.classifiers import kinematics
from vcb_coffea.channels.classifiers.base import EVEN_ODDS, Classifier, Evidence
from vcb_coffea.channels.classifiers.kinematics import Kinematics, Values
from vcb_coffea.channels.perceptron import Perceptron
from vcb_coffea.channels.tags import FLAVOURS, TAGS
from vcb_coffea.channels.weighting.response import Response
from vcb_coffea.events.arrays import flat
from vcb_coffea.tagging.inference import Backend

MAX_JETS = 7
_BATCH = 64


def odds_at(score: NDArray[Any]) -> NDArray[Any]:
    """The likelihood ratio that gives a score."""
    return np.asarray(EVEN_ODDS * score / (1 - score))


def table_features(jets: Values, flavour: Values) -> Values:
    """What the classifier takes a jet's tag to depend on. `flavour` indexes `FLAVOURS`."""
    seen = kinematics.own_features(jets)[..., 1:]
    return np.concatenate([seen, np.eye(len(FLAVOURS))[flavour]], axis=-1)


@dataclass(frozen=True)
class AssignmentFold:
    hadronic: Perceptron
    """A logit for each choice of jets and each kind of kinematics."""
    leptonic: Perceptron
    table: Response
    flavours: Values
    """Hypothesis × role × flavour. The roles are the slots, the leptonic b, and "no quark"."""
    shares: Values
    """Signal or background × kind of kinematics × hypothesis."""

    @property
    def slots(self) -> int:
        return int(self.flavours.shape[1]) - 2

    @cached_property
    def _matrices(self) -> dict[int, Values]:
        return {}

    def _to_flavours(self, n_jets: int) -> Values:
        """From kinematics and assignment, to signal or background and every set of flavours."""
        if n_jets not in self._matrices:
            chosen, free = kinematics.choices(n_jets, self.slots)
            choice, leptonic = np.nonzero(free)
            role = np.full((len(choice), n_jets + 1), self.slots + 1)
            for slot, jet in enumerate([*chosen[choice].T, leptonic]):
                role[np.arange(len(choice)), jet] = slot
            chances = np.ones((len(self.flavours), len(choice), 1))
            for jet in range(n_jets):
                extended = chances[..., None] * self.flavours[:, role[:, jet], None]
                chances = extended.reshape(*chances.shape[:2], -1)
            matrix = np.einsum("skh,haf->aksf", self.shares, chances)
            self._matrices[n_jets] = matrix.reshape(len(choice) * self.shares.shape[1], -1)
        return self._matrices[n_jets]

    def evidence(self, events: Kinematics) -> tuple[Values, Values]:
        """For events with the same number of jets, `likelihoods` and `table` of `sum_outcomes`."""
        size, n_jets, _ = events.jets.shape
        factors = []
        for network, features in (
            (self.hadronic, kinematics.hadronic_features(events, self.slots)),
            (self.leptonic, kinematics.leptonic_features(events)),
        ):
            logits = network(features.reshape(-1, features.shape[-1]))
            logits = logits.reshape(size, features.shape[1], -1)
            # The floor keeps a ratio finite where the network is sure of one kind of kinematics.
            factors.append(np.exp(logits - logits.max(axis=(1, 2), keepdims=True)) + 1e-9)
        choice, leptonic = np.nonzero(kinematics.choices(n_jets, self.slots)[1])
        chances = (factors[0][:, choice] * factors[1][:, leptonic]).reshape(size, -1)
        likelihoods = (chances @ self._to_flavours(n_jets)).reshape(size, 2, -1)

        shape = size, n_jets, len(FLAVOURS)
        jets = np.broadcast_to(events.jets[:, :, None], (*shape, 4))
        features = table_features(jets, np.broadcast_to(np.arange(len(FLAVOURS)), shape))
        table = self.table(features.reshape(-1, features.shape[-1])).reshape(*shape, len(TAGS))
        return likelihoods, table

    def to_bytes(self) -> bytes:
        """As a NumPy .npz file."""
        arrays = self.hadronic.arrays("hadronic") | self.leptonic.arrays("leptonic")
        arrays |= self.table.arrays("table") | {"flavours": self.flavours, "shares": self.shares}
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)  # type: ignore[arg-type]
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = np.load(io.BytesIO(content), allow_pickle=False)
        sides = (Perceptron.from_arrays(arrays, side) for side in ("hadronic", "leptonic"))
        table = Response.from_arrays(arrays, "table")
        return cls(next(sides), next(sides), table, arrays["flavours"], arrays["shares"])


@dataclass(frozen=True)
class AssignmentClassifier(Classifier):
    kind = "assignment"
    sums_over_tags = True

    max_jets: int
    sees_candidate: bool
    contents: tuple[bytes, ...]
    """Fold i was trained without the events of fold i."""

    @cached_property
    def folds(self) -> list[AssignmentFold]:
        return [AssignmentFold.from_bytes(content) for content in self.contents]

    @property
    def n_folds(self) -> int:
        return len(self.contents)

    @property
    def sees_large_jets(self) -> bool:
        return self.sees_candidate

    @property
    def checksums(self) -> list[str]:
        return [hashlib.sha256(content).hexdigest() for content in self.contents]

    def evidence(self, events: ak.Array) -> Iterator[Evidence]:
        every = kinematics.kinematics_of(events, self.max_jets, self.sees_candidate)
        n_jets, fold = np.minimum(every.n_jets, self.max_jets), self.fold(events)
        for number, size in sorted(set(zip(fold.tolist(), n_jets.tolist(), strict=True))):
            alike = np.flatnonzero((fold == number) & (n_jets == size))
            step = _BATCH * (1 if size > 4 and self.folds[number].slots > 2 else 4)
            for rows in np.split(alike, range(step, len(alike), step)):
                # In double precision, so that a score does not depend on the batch that it is in.
                batch = every.take(rows, size, np.float64)
                yield Evidence(rows, *self.folds[number].evidence(batch))

    def score(self, events: ak.Array, backend: Backend | None = None) -> NDArray[Any]:
        tags = kinematics.leading(events, flat(events.jets.region, np.int64), self.max_jets)
        score = np.zeros(len(events))
        for evidence in self.evidence(events):
            score[evidence.rows] = evidence.score(tags[evidence.rows])
        return score
