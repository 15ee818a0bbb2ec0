"""What each event is, and what its W candidate holds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.sources.delphes.leaves import Indices, Leaves
from vcb_coffea.sources.delphes.objects import Objects, delta_r
from vcb_coffea.sources.delphes.record import BOTTOM, CHARM, NONE, Decays, trace_decays

# In an event with two hadronic W bosons, the one with most in the candidate names the category.
_BY_PRECEDENCE = ("top_bqq", "w_qq", "top_bc", "top_bq", "non", "qcd")
_CODES = np.array([CATEGORIES.index(name) for name in _BY_PRECEDENCE])


@dataclass(frozen=True, eq=False)
class Truth:
    """A value for each event read."""

    is_wcb: NDArray[np.bool_]
    has_hadronic_w: NDArray[np.bool_]
    category: Indices
    n_b: Indices
    n_c: Indices


def _matched(
    leaves: Leaves, decays: Decays, candidates: Objects, max_dr: float
) -> NDArray[np.bool_]:
    """Which of the decays' quarks are inside their event's W candidate."""
    candidate_of = np.full(len(leaves), NONE)
    candidate_of[candidates.event] = np.arange(len(candidates))
    tested = (decays.quarks != NONE) & (candidate_of[decays.event] != NONE)[:, None]
    event, quark = decays.event[np.nonzero(tested)[0]], decays.quarks[tested]
    eta, phi = (leaves.read(f"Particle.{name}", event).at(event, quark) for name in ("Eta", "Phi"))
    matched = np.zeros(tested.shape, dtype=bool)
    matched[tested] = delta_r(candidates[candidate_of[event]], eta, phi) < max_dr
    return matched


def find_truth(leaves: Leaves, candidates: Objects, max_dr: float) -> Truth:
    decays = trace_decays(leaves)
    matched = _matched(leaves, decays, candidates, max_dr)
    inside = decays.flavours * matched
    w_flavours = decays.flavours[:, :2]
    hadronic = w_flavours.all(axis=1)
    n_w_quarks, top_b = matched[:, :2].sum(axis=1), matched[:, 2]
    holds = {
        "top_bqq": top_b & (n_w_quarks == 2),
        "w_qq": n_w_quarks == 2,
        "top_bc": top_b & (inside == CHARM).any(axis=1),
        "top_bq": top_b & (n_w_quarks == 1),
        "non": hadronic,
        "qcd": np.ones_like(hadronic),
    }
    rank = np.full(len(leaves), _BY_PRECEDENCE.index("qcd"))
    np.minimum.at(rank, decays.event, np.argmax([holds[name] for name in _BY_PRECEDENCE], axis=0))

    def count(values: ArrayLike) -> Indices:
        return np.bincount(decays.event, np.asarray(values, float), len(leaves)).astype(np.int64)

    return Truth(
        is_wcb=count((np.sort(w_flavours, axis=1) == (CHARM, BOTTOM)).all(axis=1)) > 0,
        has_hadronic_w=count(hadronic) > 0,
        category=_CODES[rank],
        n_b=count((inside == BOTTOM).sum(axis=1)),
        n_c=count((inside == CHARM).sum(axis=1)),
    )
