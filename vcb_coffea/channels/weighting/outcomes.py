"""Where a channel's events land in tag pattern and score: with their own tags, and with all."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from vcb_coffea.channels.classifiers.assignment import odds_at
from vcb_coffea.channels.classifiers.base import Classifier, Evidence
from vcb_coffea.channels.classifiers.kinematics import leading
from vcb_coffea.channels.regions import Region, bin_index
from vcb_coffea.channels.tags import EVERY_COUNT, FLAVOURS, TAGS, count_code
from vcb_coffea.channels.weighting.drawn_tags import draw_tags
from vcb_coffea.channels.weighting.exact import sum_outcomes
from vcb_coffea.events.arrays import flat
from vcb_coffea.histograms.fill import OUTSIDE, Indices
from vcb_coffea.histograms.layout import Array
from vcb_coffea.lists import flat_indices, offsets_of
from vcb_coffea.tagging.inference import Backend

_BATCH = 512


class OutcomeCells:
    """The coarsest bins of tag counts and score that tell each weighted region's cells apart."""

    def __init__(self, regions: Mapping[str, Region]) -> None:
        patterns = np.array([region.pattern_of_counts() for region in regions.values()])
        kinds, pattern = np.unique(patterns, axis=1, return_inverse=True)
        self.pattern: Indices = pattern.ravel()
        edges = {name: region.edges_of("score") or (0.0, 1.0) for name, region in regions.items()}
        self.edges = np.unique(np.concatenate(list(edges.values())))
        self.size = kinds.shape[1] * (len(self.edges) - 1)
        self.to_region: dict[str, csr_array] = {}
        """For each region: its bins of pattern and score × these cells."""
        for (name, region), own in zip(regions.items(), kinds, strict=True):
            bins = len(edges[name]) - 1
            cell = own[:, None] * bins + bin_index(edges[name], self.edges[:-1])
            count = bins * next((a.size for a in region.layout().axes if a.kind == "tags"), 1)
            inside = np.arange(count)[:, None, None] == cell
            inside &= (own != OUTSIDE)[:, None]
            self.to_region[name] = csr_array(inside.reshape(count, -1).astype(float))

    def in_region(self, name: str, chances: Array) -> Array:
        """From events × these cells × variations, to the same with a region's own."""
        events, cells, variations = chances.shape
        summed = self.to_region[name] @ chances.swapaxes(0, 1).reshape(cells, -1)
        return np.asarray(summed.reshape(-1, events, variations).swapaxes(0, 1))

    def of(self, code: Indices, score: NDArray[Any]) -> Indices:
        first: Indices = self.pattern[code] * (len(self.edges) - 1)
        return np.asarray(np.add(first, bin_index(self.edges, score)))


def tag_code(events: ak.Array) -> Indices:
    """Each event's own tags, as a position in `EVERY_COUNT`."""
    event = np.repeat(np.arange(len(events)), ak.num(events.jets))
    return count_code(flat(events.jets.region, np.int64), event, len(events))


def product_over_jets(factors: Array, counts: NDArray[Any]) -> Array:
    """From jets × columns to events × columns."""
    padded = np.concatenate([factors, np.ones((1, factors.shape[1]))])
    products = np.multiply.reduceat(padded, offsets_of(counts), axis=0)[:-1]
    return np.where(counts[:, None] > 0, products, 1.0)


@dataclass(frozen=True)
class Tagging:
    """For each jet, as jets × tags × variations, of which the first is the nominal one."""

    chances: Array
    """The probability of each tag, times the variation's factor."""
    factors: Array
    """That factor, for a jet that keeps its own tag."""


class Outcomes(NamedTuple):
    """Of some of the events."""

    rows: Indices
    chances: Array
    """Events × `OutcomeCells` × variations."""
    score: NDArray[Any]
    """With the events' own tags."""


class Unshifted:
    """The nominal outcomes, which also serve a shift that leaves the small-R jets as they are."""

    def __init__(self) -> None:
        self._seen: list[NDArray[Any]] = []
        self._parts: list[Outcomes] = []

    def reusing(
        self, events: ak.Array, parts: Iterator[Outcomes], is_nominal: bool
    ) -> Iterator[Outcomes]:
        """`parts` are those of the events. They are not worked out if the nominal ones will do."""
        jets = events.jets
        seen = list(map(flat, (events.id, jets.row, jets.pt, jets.mass)))
        seen += [flat(events.met.pt)] if "met" in events.fields else []
        if is_nominal:
            self._seen = seen
            for part in parts:
                self._parts.append(part._replace(chances=part.chances[:, :, :1].copy()))
                yield part
        elif self._seen and all(map(np.array_equal, seen, self._seen)):
            yield from self._parts
        else:
            yield from parts


def in_batches(parts: Iterator[Outcomes], values: int = 2_000_000) -> Iterator[Outcomes]:
    """Small parts joined, as filling takes much the same time for one event as for hundreds."""
    waiting: list[Outcomes] = []
    for part in chain(parts, [None]):
        waiting += [part] if part else []
        if waiting and (part is None or sum(one.chances.size for one in waiting) > values):
            yield Outcomes(*map(np.concatenate, zip(*waiting, strict=True)))
            waiting = []


def _unclassified(events: ak.Array, max_jets: int) -> Iterator[Evidence]:
    n_jets = np.minimum(flat(ak.num(events.jets)), max_jets)
    for size in np.unique(n_jets):
        alike = np.flatnonzero(n_jets == size)
        for rows in np.split(alike, range(_BATCH, len(alike), _BATCH)):
            table = np.ones((len(rows), size, len(FLAVOURS), len(TAGS)))
            yield Evidence(rows, np.ones((len(rows), 2, len(FLAVOURS) ** size)), table)


def exact_outcomes(
    events: ak.Array,
    tagging: Tagging,
    cells: OutcomeCells,
    classifier: Classifier | None,
    max_jets: int,
) -> Iterator[Outcomes]:
    """Sum over all tags of each event's leading jets. Any further jets keep their own."""
    counts, tags = flat(ak.num(events.jets)), flat(events.jets.region, np.int64)
    starts, n_further = offsets_of(counts)[:-1], np.maximum(counts - max_jets, 0)
    further = flat_indices(starts + max_jets, n_further)
    rest = product_over_jets(tagging.factors[further, tags[further]], n_further)
    rest_code = count_code(tags[further], np.repeat(np.arange(len(counts)), n_further), len(counts))
    own, odds = leading(events, tags, max_jets), odds_at(cells.edges[1:-1])
    for one in classifier.evidence(events) if classifier else _unclassified(events, max_jets):
        rows = one.rows
        chances = tagging.chances[starts[rows, None] + np.arange(one.table.shape[1])]
        sums = sum_outcomes(
            one.likelihoods, one.table, odds, chances, rest[rows], rest_code[rows], cells.pattern
        )
        yield Outcomes(rows, sums, one.score(own[rows]))


def drawn_outcomes(
    events: ak.Array,
    tagging: Tagging,
    cells: OutcomeCells,
    classifier: Classifier,
    backend: Backend,
    draws: tuple[int, int],
) -> Iterator[Outcomes]:
    """`draws` is how many sets of tags to draw, and the fewest tags that each has.

    Outcomes with fewer tags are common, so there an event's own tags stand for them.
    """
    samplings, min_tags = draws
    counts = flat(ak.num(events.jets))
    starts = offsets_of(counts)[:-1]
    for rows in np.split(np.arange(len(events)), range(4 * _BATCH, len(events), 4 * _BATCH)):
        batch, jets = events[rows], flat_indices(starts[rows], counts[rows])
        sums = np.zeros((len(rows), cells.size, tagging.chances.shape[-1]))
        score, code = classifier.score(batch, backend), tag_code(batch)
        own = product_over_jets(tagging.factors[jets, flat(batch.jets.region)], counts[rows])
        is_drawn = (EVERY_COUNT.tagged[code] >= min_tags) & (samplings > 0)
        sums[np.arange(len(rows)), cells.of(code, score)] = own * ~is_drawn[:, None]
        if samplings:
            drawn = draw_tags(batch, tagging.chances[jets, :, 0], min_tags, samplings)
            parents = rows[drawn.parent]
            jets = flat_indices(starts[parents], counts[parents])
            chances = tagging.chances[jets, flat(drawn.events.jets.region)]
            ratios = product_over_jets(chances / chances[:, :1], counts[parents])
            cell = cells.of(tag_code(drawn.events), classifier.score(drawn.events, backend))
            np.add.at(sums, (drawn.parent, cell), drawn.weight[:, None] * ratios)
        yield Outcomes(rows, sums, score)
