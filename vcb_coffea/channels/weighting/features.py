"""What the responses are functions of: a jet's hadrons, and all that a classifier sees of it."""

from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.regions import bin_index
from vcb_coffea.channels.tags import flavour_index
from vcb_coffea.channels.weighting.response import Examples
from vcb_coffea.events.arrays import category_positions, flat
from vcb_coffea.events.schema import CATEGORIES, Quark

_STRANGE = 3


def seen_features(pt: NDArray[Any], eta: NDArray[Any], mass: NDArray[Any]) -> list[NDArray[Any]]:
    return [np.log(pt), np.abs(eta), np.log(np.maximum(mass / pt, 0.02))]


def _hadron_features(jets: ak.Array) -> list[NDArray[Any]]:
    pt, eta, mass = (flat(jets[name], np.float64) for name in ("pt", "eta", "mass"))
    columns = seen_features(pt, eta, mass)
    for flavour in "bc":
        count, hadron_pt = flat(jets[f"n_{flavour}_hadrons"]), flat(jets[f"{flavour}_hadron_pt"])
        log_pt = np.log(np.maximum(hadron_pt, 1) / 30) * (count > 0)
        # A hadron just outside a jet can lend it tracks.
        distance = flat(jets[f"other_{flavour}_dr"])
        near = [np.exp(-((distance / reach) ** 2)) for reach in (0.5, 0.9)]
        columns += [count > 0, count > 1, np.minimum(hadron_pt / pt, 2), log_pt, *near]
    generated = flat(jets.generator_pt, np.float64)
    return [*columns, generated > 0, np.where(generated > 0, np.minimum(generated / pt, 2), 1)]


def jet_features(events: ak.Array) -> NDArray[np.float64]:
    """Small-R jets × features."""
    jets, quarks = events.jets, flat(events.jets.quarks)
    flavour = flat(jets.hadron_flavour)
    is_strange = np.repeat(flat(events.w_down_flavour) == _STRANGE, flat(ak.num(jets)))
    origin = [quarks > 0, is_strange & (quarks & Quark.W_DOWN > 0), flat(jets.flavour) > 0]
    return np.column_stack([*_hadron_features(jets), flavour == 5, flavour == 4, *origin])


def candidate_features(jets: ak.Array) -> NDArray[np.float64]:
    """Large-R jets × features."""
    # `non` and `qcd` differ only in the rest of the event. Kept apart, the few `qcd` jets with
    # heavy flavour could not teach a response that they pass D_bc as the others do.
    matched = [position for position, name in enumerate(CATEGORIES) if name not in ("non", "qcd")]
    category = category_positions(jets) == np.array(matched)[:, None]
    quarks = [flat(jets.n_b) > 0, flat(jets.n_c) > 0]
    return np.column_stack([*_hadron_features(jets), flat(jets.msd) / 20, *quarks, *category])


def jet_examples(events: ak.Array) -> Examples:
    kind = flavour_index(flat(events.jets.hadron_flavour))
    return Examples(jet_features(events), flat(events.jets.region, np.int64), kind)


def candidate_examples(candidate: ak.Array, edges: tuple[float, ...]) -> Examples:
    kind = 2 * (flat(candidate.n_b_hadrons) > 0) + (flat(candidate.n_c_hadrons) > 0)
    return Examples(candidate_features(candidate), bin_index(edges, flat(candidate.d_bc)), kind)
