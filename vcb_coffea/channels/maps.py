"""Efficiency maps: how often a jet of a given kind lands in each tag region or D_bc bin.

They count jets without weights. Within a cell the efficiency does not depend on how the event
was sampled, and a few heavy events would otherwise decide it. Each split has its own maps, so
that a fluctuation which guides a threshold cannot also flatter the quoted precision.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.regions import FLAVOURS, REGIONS, flavour_index
from vcb_coffea.events.arrays import category_index, flat
from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.histograms.layout import SPLITS

N_TOYS = 48
JET_PT_BOUNDARIES = (35, 50, 70, 100, 150)
JET_ETA_BOUNDARIES = (0.8, 1.5)
# A jet picks up displaced tracks from a b or c jet that is closer than this.
NEIGHBOUR_DR = 0.7
CANDIDATE_PT_BOUNDARIES = (250, 330)

_JET_CELLS = (
    len(SPLITS),
    len(FLAVOURS),
    len(JET_PT_BOUNDARIES) + 1,
    len(JET_ETA_BOUNDARIES) + 1,
    2,
    2 + len(REGIONS),
)
_CANDIDATE_CELLS = (len(SPLITS), 2, len(CATEGORIES), 3, 2, len(CANDIDATE_PT_BOUNDARIES) + 1)
N_JET_CELLS, N_CANDIDATE_CELLS = int(np.prod(_JET_CELLS)), int(np.prod(_CANDIDATE_CELLS))


def _surplus(events: ak.Array) -> NDArray[np.int64]:
    """Marks b or c jets of events that have more of them than top and W decays give.

    Some of those owe their label to a soft quark and are seldom tagged, and nothing says which.
    Drawing their tags would give far too many events with three b tags. So each such b jet gets
    a cell of its own region, in which it keeps its tag. Such c jets get one cell apart.
    """
    jets = events.jets
    is_b, is_c = jets.hadron_flavour == FLAVOURS["b"], jets.hadron_flavour == FLAVOURS["c"]
    many_b = is_b & (ak.sum(is_b, axis=1) > 2 + events.is_wcb)
    many_c = is_c & (ak.sum(is_c, axis=1) > 1)
    return np.where(flat(many_b), 2 + flat(jets.region, np.int64), flat(many_c, np.int64))


def jet_cells(events: ak.Array, split: NDArray[Any]) -> NDArray[np.int64]:
    """For each small-R jet: by split, flavour, pT, abs(η), heavy neighbour and `_surplus`."""
    jets = events.jets[["eta", "phi", "hadron_flavour"]]
    jet, heavy = ak.unzip(ak.cartesian([jets, jets[jets.hadron_flavour != 0]], nested=True))
    d_phi = (jet.phi - heavy.phi + np.pi) % (2 * np.pi) - np.pi
    distance = np.hypot(jet.eta - heavy.eta, d_phi)
    index = (
        np.repeat(split, ak.num(jets)),
        flavour_index(flat(jets.hadron_flavour)),
        np.digitize(flat(events.jets.pt), JET_PT_BOUNDARIES),
        np.digitize(np.abs(flat(jets.eta)), JET_ETA_BOUNDARIES),
        flat(ak.any((distance > 0.01) & (distance < NEIGHBOUR_DR), axis=2), np.int64),
        _surplus(events),
    )
    return np.asarray(np.ravel_multi_index(index, _JET_CELLS))


def candidate_cells(events: ak.Array, split: NDArray[Any]) -> NDArray[np.int64]:
    """For events in the mass window: by split, is_wcb, category, matched b and c quarks and pT."""
    candidate = events.w_candidate
    index = (
        split,
        flat(events.is_wcb, np.int64),
        category_index(events),
        np.minimum(flat(candidate.n_b, np.int64), 2),
        np.minimum(flat(candidate.n_c, np.int64), 1),
        np.digitize(flat(candidate.pt), CANDIDATE_PT_BOUNDARIES),
    )
    return np.asarray(np.ravel_multi_index(index, _CANDIDATE_CELLS))


def _normalised(counts: NDArray[Any]) -> NDArray[np.float64]:
    total = counts.sum(axis=-1, keepdims=True)
    shares: NDArray[np.float64] = np.divide(counts, total, np.zeros(counts.shape), where=total > 0)
    return shares


@dataclass(frozen=True, eq=False)
class EfficiencyMap:
    counts: NDArray[np.int64]
    """Cells × outcomes."""

    @classmethod
    def count(
        cls, cell: NDArray[Any], outcome: NDArray[Any], n_cells: int, n_outcomes: int
    ) -> "EfficiencyMap":
        flat_counts = np.bincount(cell * n_outcomes + outcome, minlength=n_cells * n_outcomes)
        return cls(flat_counts.reshape(n_cells, n_outcomes))

    def __add__(self, other: "EfficiencyMap") -> "EfficiencyMap":
        return EfficiencyMap(self.counts + other.counts)

    def probabilities(self, cell: NDArray[Any], own_outcome: NDArray[Any]) -> NDArray[np.float64]:
        """Jets × outcomes. A jet of a kind that the map has never seen keeps its own outcome."""
        probabilities: NDArray[np.float64] = _normalised(self.counts)[cell]
        unseen = np.flatnonzero(self.counts.sum(axis=1)[cell] == 0)
        probabilities[unseen, own_outcome[unseen]] = 1
        return probabilities

    def toy_ratios(self) -> Iterator[NDArray[np.float64]]:
        """Efficiencies from a Bayesian bootstrap of the counts, over the nominal ones."""
        # Seeded, because every chunk must see the same toys.
        rng = np.random.default_rng(self.counts.shape)
        nominal = _normalised(self.counts)
        for _ in range(N_TOYS):
            toy = _normalised(rng.gamma(self.counts))
            yield np.divide(toy, nominal, np.ones_like(toy), where=nominal > 0)
