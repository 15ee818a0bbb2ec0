"""Sums of weights and the cutflow before tagging, which also count events that are not kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.selection import Selection
from vcb_coffea.events.arrays import flat, leading_category
from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.events.topologies import TOPOLOGIES

STEPS = ("all", "trigger", *(step for topology in TOPOLOGIES.values() for step in topology.steps))
SUMS = ("events", "sum_weights", "sum_squared_weights")
_SHAPE = (len(STEPS), 2, len(CATEGORIES), len(SUMS))


@dataclass(frozen=True, eq=False)
class Totals:
    table: NDArray[np.float64] = field(default_factory=lambda: np.zeros(_SHAPE))
    """Indexed by step, is_wcb, category of the leading large-R jet, and kind of sum."""
    varied_weights: Mapping[str, float] = field(default_factory=dict)
    """For each variation, the sum of its weights over every event read."""

    def __add__(self, other: "Totals") -> "Totals":
        names = {**self.varied_weights, **other.varied_weights}
        varied = {n: sum(t.varied_weights.get(n, 0.0) for t in (self, other)) for n in names}
        return Totals(self.table + other.table, varied)

    @classmethod
    def before_selection(
        cls,
        weight: NDArray[Any],
        is_wcb: NDArray[Any],
        category: NDArray[Any],
        trigger: NDArray[np.bool_],
        variations: Mapping[str, NDArray[Any]],
    ) -> Self:
        """The first two steps, from one value for every event read."""
        table = np.zeros(_SHAPE)
        table[0] = _counted(weight, is_wcb, category)
        table[1] = _counted(weight[trigger], is_wcb[trigger], category[trigger])
        exact = np.asarray(weight, np.float64)
        return cls(table, {name: float(exact @ ratio) for name, ratio in variations.items()})

    def with_selected(
        self, events: ak.Array, selection: Selection, channels: Sequence[str]
    ) -> "Totals":
        """With the later steps counted on all kept events, whose objects are selected."""
        table = self.table.copy()
        columns = flat(events.weight), flat(events.is_wcb), leading_category(events)
        for name in channels:
            for step, passes in TOPOLOGIES[name].steps.items():
                chosen = np.asarray(passes(events, selection))
                table[STEPS.index(step)] = _counted(*(column[chosen] for column in columns))
        return replace(self, table=table)

    def with_categories(self, before: ak.Array, after: ak.Array) -> "Totals":
        """With the first two steps following the kept events from one selection to another."""
        table = self.table.copy()
        weight, is_wcb = flat(before.weight), flat(before.is_wcb)
        categories = leading_category(before), leading_category(after)
        for step, fewest_leptons in enumerate((0, 1)):
            rows = flat(before.n_leptons) >= fewest_leptons
            old, new = (_counted(weight[rows], is_wcb[rows], each[rows]) for each in categories)
            table[step] += new - old
        # Rounding leaves a trace in a cell that was emptied.
        table[(table[..., 0] == 0) & np.isclose(table[..., 1], 0, atol=_trace(self.table))] = 0
        return replace(self, table=table)

    @property
    def n_events(self) -> int:
        return self.events_at("all")

    @property
    def sum_weights(self) -> float:
        """Of every event read, before any cut."""
        return float(self.table[0, ..., 1].sum())

    def events_at(self, step: str) -> int:
        return int(self.table[STEPS.index(step), ..., 0].sum())

    def to_json(self) -> dict[str, Any]:
        cutflow = [
            {"step": STEPS[step], "is_wcb": bool(is_wcb), "category": CATEGORIES[category]}
            | dict(zip(SUMS, self.table[step, is_wcb, category].tolist(), strict=True))
            for step, is_wcb, category in np.argwhere(self.table[..., 0])
        ]
        return {
            "n_events": self.n_events,
            "sum_weights": self.sum_weights,
            "cutflow": cutflow,
            "varied_weights": dict(self.varied_weights),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        table = np.zeros(_SHAPE)
        for row in stored["cutflow"]:
            cell = STEPS.index(row["step"]), int(row["is_wcb"]), CATEGORIES.index(row["category"])
            table[cell] = [row[name] for name in SUMS]
        totals = cls(table, stored.get("varied_weights", {}))
        stated = stored["n_events"], stored["sum_weights"]
        if not np.allclose((totals.n_events, totals.sum_weights), stated, rtol=1e-12, atol=0):
            raise ValueError("the cutflow does not add up to the totals")
        return totals


def _trace(table: NDArray[np.float64]) -> float:
    return 1e-12 * float(np.abs(table[..., 1]).max())


def _counted(weight: NDArray[Any], is_wcb: NDArray[Any], category: NDArray[Any]) -> NDArray[Any]:
    """One step of the table."""
    cell = np.asarray(is_wcb, dtype=np.int64) * len(CATEGORIES) + category
    weight = np.asarray(weight, dtype=np.float64)
    sums = [np.bincount(cell, weight**power, 2 * len(CATEGORIES)) for power in range(len(SUMS))]
    return np.stack(sums, axis=-1).reshape(_SHAPE[1:])
