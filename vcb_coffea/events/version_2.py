"""Tagged events of format version 2, brought to today's."""

from dataclasses import replace

import awkward as ak

from vcb_coffea.events.arrays import flat
from vcb_coffea.events.totals import Totals


def with_sound_weights(events: ak.Array, inflated: int) -> ak.Array:
    """With the first `inflated` variations divided by the nominal weight."""
    if not (inflated and len(events)):
        return events
    ratios, weight = flat(events.variations).reshape(len(events), -1).copy(), flat(events.weight)
    ratios[weight != 0, :inflated] /= weight[weight != 0, None]
    return ak.with_field(events, ak.from_regular(ak.Array(ratios)), "variations")


def without_sums_of(totals: Totals, inflated: tuple[str, ...]) -> Totals:
    """Those sums included events that were not kept, so they cannot be mended."""
    sound = {name: total for name, total in totals.varied_weights.items() if name not in inflated}
    return replace(totals, varied_weights=sound)
