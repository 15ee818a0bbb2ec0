"""The tag of a small-R jet: which of the five exclusive flavour-tagging regions it is in."""

from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.channels import RegionEfficiencies, RegionThresholds
from vcb_coffea.errors import InputError
from vcb_coffea.events.arrays import flat

TAGS = ("B1", "B2", "C1", "C2", "N")
UNTAGGED = TAGS.index("N")
FLAVOURS = {"b": 5, "c": 4, "light": 0}


@dataclass(frozen=True)
class TagCounts:
    """How many of an event's jets have each tag, as arrays over the ways that it can be tagged."""

    B1: NDArray[Any]
    B2: NDArray[Any]
    C1: NDArray[Any]
    C2: NDArray[Any]

    @property
    def b(self) -> NDArray[Any]:
        """In B1 or B2."""
        return np.asarray(self.B1 + self.B2)

    @property
    def c(self) -> NDArray[Any]:
        """In C1 or C2."""
        return np.asarray(self.C1 + self.C2)

    @property
    def tagged(self) -> NDArray[Any]:
        """In any but N."""
        return np.asarray(self.b + self.c)


# The four counts make one number, as its digits in this base.
_BASE = 16
TAG_CODES = np.append(_BASE ** np.arange(UNTAGGED), 0)
"""What a jet with each tag adds to that number."""
EVERY_COUNT = TagCounts(*(np.arange(_BASE**UNTAGGED) // TAG_CODES[:-1, None] % _BASE))
"""The counts that each such number stands for."""


def count_code(tags: NDArray[Any], event: NDArray[Any], n_events: int) -> NDArray[np.int64]:
    """Each event's position in `EVERY_COUNT`. Counts stop at 8, which leaves room to add 7."""
    counts = np.bincount(event * len(TAGS) + tags, minlength=n_events * len(TAGS))
    return np.asarray(np.minimum(counts.reshape(-1, len(TAGS)), _BASE // 2) @ TAG_CODES)


def flavour_index(flavour: NDArray[Any]) -> NDArray[np.int64]:
    """Position in `FLAVOURS`."""
    return np.select([flavour == 5, flavour == 4], [0, 1], default=2)


def region_of(prob_b: NDArray[Any], prob_c: NDArray[Any], at: RegionThresholds) -> NDArray[np.int8]:
    """Index into `TAGS`."""
    passes = [prob_b >= at.b1, prob_b >= at.b2, prob_c >= at.c1, prob_c >= at.c2]
    return np.select(passes, range(UNTAGGED), default=UNTAGGED).astype(np.int8)


def with_tags(events: ak.Array, regions: NDArray[Any]) -> ak.Array:
    """Set `jets.region` from one value for each jet."""
    return ak.with_field(events, ak.unflatten(regions, ak.num(events.jets)), ("jets", "region"))


def assign_tags(events: ak.Array, at: RegionThresholds) -> ak.Array:
    return with_tags(events, region_of(flat(events.jets.prob_b), flat(events.jets.prob_c), at))


def _score_holding(score: NDArray[Any], weight: NDArray[Any], target: float) -> float:
    """The tightest threshold that keeps `target` of weight, or 0 if none does."""
    order = np.argsort(-score, kind="stable")
    reached = np.flatnonzero(np.cumsum(weight[order]) >= target * (1 - 1e-9))
    if not len(reached):
        return 0.0
    # Between two scores, not on one: a score's last bit can depend on the batch that it was in.
    last = float(score[order[reached[0]]])
    return min((last + float(score[score < last].max(initial=0))) / 2, 1.0)


def derive_thresholds(
    flavour: NDArray[Any],
    prob_b: NDArray[Any],
    prob_c: NDArray[Any],
    weight: NDArray[Any],
    shares: RegionEfficiencies,
) -> RegionThresholds:
    is_b, is_c = flavour == FLAVOURS["b"], flavour == FLAVOURS["c"]
    all_b, all_c = weight[is_b].sum(), weight[is_c].sum()
    if all_b <= 0 or all_c <= 0:
        raise InputError(
            "tag_regions.sample has no selected b jets or no c jets to derive the regions from; "
            "add events, or pin tag_regions.thresholds"
        )
    b1, b2 = (
        _score_holding(prob_b[is_b], weight[is_b], share * all_b)
        for share in (shares.b1, shares.b1 + shares.b2)
    )
    left = is_c & (prob_b < b2)
    c1, c2 = (
        _score_holding(prob_c[left], weight[left], share * all_c)
        for share in (shares.c1, shares.c1 + shares.c2)
    )
    return RegionThresholds(b1=b1, b2=b2, c1=c1, c2=c2)


def region_efficiencies(
    flavour: NDArray[Any], region: NDArray[Any], weight: NDArray[Any]
) -> dict[str, dict[str, float]]:
    """The share of each flavour's jets in each region."""
    table = np.zeros((len(FLAVOURS), len(TAGS)))
    np.add.at(table, (flavour_index(flavour), region), weight)
    return {
        name: dict(zip(TAGS, (row / row.sum()).tolist(), strict=True))
        for name, row in zip(FLAVOURS, table, strict=True)
        if row.sum() > 0
    }
