"""Tags drawn from the response, for a classifier whose score cannot be summed over them all."""

from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.tags import TAGS, UNTAGGED, with_tags
from vcb_coffea.events import identity
from vcb_coffea.events.arrays import flat

# Added to each region's efficiency when drawing, as the signal region's background is made of
# rare mistags. The importance weights undo it.
_OVERSAMPLING = np.array([0.15, 0.07, 0.07, 0.03, 0.0])
_IS_TAG = (np.arange(len(TAGS)) != UNTAGGED).astype(np.int64)


@dataclass(frozen=True)
class Drawn:
    events: ak.Array
    """Copies, with `jets.region` drawn."""
    parent: NDArray[np.int64]
    """Which event each is a copy of."""
    weight: NDArray[np.float64]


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


def draw_tags(
    events: ak.Array, chances: NDArray[Any], min_tags: int, samplings: int, seed: int = 0
) -> Drawn:
    """Draws with at least `min_tags` tags, given the `chances` of each jet's tags."""
    n_jets = flat(ak.num(events.jets))
    present = np.arange(n_jets.max(initial=0)) < n_jets[:, None]
    efficiency = np.zeros((*present.shape, len(TAGS)))
    efficiency[..., UNTAGGED] = 1
    efficiency[present] = chances

    state = identity.mix(identity.event_hash(events, identity.Purpose.TAGS), seed)
    tags, weight = draw_regions(
        efficiency, identity.mix(state[:, None], np.arange(samplings)), min_tags
    )
    parent, draw = np.nonzero(weight)
    copies = with_tags(events[parent], tags[parent, draw][present[parent]])
    return Drawn(copies, parent, weight[parent, draw] / samplings)
