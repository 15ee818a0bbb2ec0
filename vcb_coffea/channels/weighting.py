"""Efficiency weighting: every tagging outcome of an event, weighted by its probability."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.maps import EfficiencyMap, candidate_cells, jet_cells
from vcb_coffea.channels.regions import REGIONS, UNTAGGED, with_regions
from vcb_coffea.events import identity
from vcb_coffea.events.arrays import flat
from vcb_coffea.histograms.fill import bin_index

# Added to each region's efficiency when drawing, as the signal region's background is made of
# rare mistags. The importance weights undo it.
_OVERSAMPLING = np.array([0.15, 0.07, 0.07, 0.03, 0.0])
_IS_TAG = (np.arange(len(REGIONS)) != UNTAGGED).astype(np.int64)


@dataclass(frozen=True)
class Outcomes:
    events: ak.Array
    parent: NDArray[np.int64]
    """Which simulated event each row of `events` stands for."""
    probability: NDArray[np.float64]
    """Rows × outcomes."""
    spread: Literal["d_bc", "score"]
    """The axis along which one event's outcomes differ."""
    efficiency_map: EfficiencyMap
    lookups: NDArray[np.int64]
    """Rows × outcomes × jets: the map's entries, counted flat, that went into a probability."""

    def toys(self) -> Iterator[NDArray[np.float64]]:
        """`probability` under each fluctuation of the map."""
        for ratio in self.efficiency_map.toy_ratios():
            # The last entry stands for a jet that is not there.
            yield self.probability * np.append(ratio, 1.0)[self.lookups].prod(axis=-1)

    def where(self, keep: Any) -> "Outcomes":
        keep = np.asarray(keep)
        return Outcomes(
            self.events[keep],
            self.parent[keep],
            self.probability[keep],
            self.spread,
            self.efficiency_map,
            self.lookups[keep],
        )


def spread_d_bc(
    events: ak.Array, split: NDArray[Any], efficiency_map: EfficiencyMap, edges: Sequence[float]
) -> Outcomes:
    """Each event in the mass window, with the probability of every D_bc bin."""
    cell = candidate_cells(events, split)
    own_bin = bin_index(edges, flat(events.w_candidate.d_bc), "d_bc")
    n_bins = len(edges) - 1
    lookups = (cell[:, None] * n_bins + np.arange(n_bins))[..., None]
    probability = efficiency_map.probabilities(cell, own_bin)
    return Outcomes(events, np.arange(len(events)), probability, "d_bc", efficiency_map, lookups)


def region_probabilities(
    events: ak.Array, split: NDArray[Any], efficiency_map: EfficiencyMap
) -> NDArray[np.float64]:
    """Jets × regions."""
    return efficiency_map.probabilities(jet_cells(events, split), flat(events.jets.region))


def draw_regions(
    efficiency: NDArray[Any], state: NDArray[np.uint64], min_tags: int
) -> tuple[NDArray[np.int8], NDArray[np.float64]]:
    """Draw regions that have at least `min_tags` tags, and give their importance weights.

    `efficiency` is events × jets × regions, and `state` holds a hash for each event and draw. The
    mean of weight × f(regions) is the expectation of f over the outcomes with enough tags.
    """
    n_events, n_jets, _ = efficiency.shape
    proposal = efficiency + _OVERSAMPLING * (efficiency > 0)
    proposal /= proposal.sum(axis=-1, keepdims=True)
    # still_needed[m, r]: tags wanted from the later jets, if m are wanted and this jet is in r.
    still_needed = np.maximum(np.arange(min_tags + 1)[:, None] - _IS_TAG, 0)
    # reach[j][event, m]: the chance, under the proposal, of m tags or more from jet j onwards.
    reach = np.zeros((n_jets + 1, n_events, min_tags + 1))
    reach[n_jets, :, 0] = 1
    for jet in reversed(range(n_jets)):
        reach[jet] = (proposal[:, jet, None] * reach[jet + 1][:, still_needed]).sum(axis=-1)

    event = np.arange(n_events)[:, None]
    needed = np.full(state.shape, min_tags)
    weight = np.broadcast_to(reach[0][:, min_tags:], state.shape).copy()
    regions = np.empty((*state.shape, n_jets), dtype=np.int8)
    for jet in range(n_jets):
        onwards = reach[jet + 1][event[..., None], still_needed[needed]]
        cumulative = np.cumsum(proposal[:, None, jet] * onwards, axis=-1)
        target = identity.to_uniform(identity.mix(state, jet)) * cumulative[..., -1]
        region = np.minimum((cumulative <= target[..., None]).sum(axis=-1), UNTAGGED)
        drawn = proposal[event, jet, region]
        weight *= np.divide(efficiency[event, jet, region], drawn, 0 * drawn, where=drawn > 0)
        needed = still_needed[needed, region]
        regions[..., jet] = region
    return regions, weight


def sample_tags(
    events: ak.Array,
    split: NDArray[Any],
    efficiency_map: EfficiencyMap,
    *,
    min_tags: int,
    samplings: int,
    seed: int = 0,
) -> Outcomes:
    """Copies of each event, with `jets.region` drawn from the map."""
    n_jets = flat(ak.num(events.jets))
    present = np.arange(n_jets.max(initial=0)) < n_jets[:, None]
    cell = np.zeros(present.shape, dtype=np.int64)
    cell[present] = jet_cells(events, split)
    efficiency = np.zeros((*present.shape, len(REGIONS)))
    efficiency[..., UNTAGGED] = 1
    efficiency[present] = efficiency_map.probabilities(cell[present], flat(events.jets.region))

    state = identity.mix(identity.event_hash(events, identity.Purpose.TAGS), seed)
    regions, weight = draw_regions(
        efficiency, identity.mix(state[:, None], np.arange(samplings)), min_tags
    )
    parent, draw = np.nonzero(weight)
    regions, present = regions[parent, draw], present[parent]
    lookups = np.where(present, cell[parent] * len(REGIONS) + regions, -1)
    return Outcomes(
        events=with_regions(events[parent], regions[present]),
        parent=parent,
        probability=weight[parent, draw, None] / samplings,
        spread="score",
        efficiency_map=efficiency_map,
        lookups=lookups[:, None],
    )
