"""Sums of weights and the cutflow before tagging, which also count events that are not kept."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import InputError
from vcb_coffea.events.schema import CATEGORIES

STEPS = ("all", "trigger", "w_candidate", "mass_window", "one_lepton_four_jets")
PRESELECTION_STEP = {"boosted": "mass_window", "resolved": "one_lepton_four_jets"}
SUMS = ("events", "sum_weights", "sum_squared_weights")
_SHAPE = (len(STEPS), 2, len(CATEGORIES), len(SUMS))


@dataclass(frozen=True, eq=False)
class Totals:
    """`table` is indexed by step, is_wcb, category and kind of sum."""

    table: NDArray[np.float64] = field(default_factory=lambda: np.zeros(_SHAPE))

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(self.table + other.table)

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
        return {"n_events": self.n_events, "sum_weights": self.sum_weights, "cutflow": cutflow}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        table = np.zeros(_SHAPE)
        for row in stored["cutflow"]:
            cell = STEPS.index(row["step"]), int(row["is_wcb"]), CATEGORIES.index(row["category"])
            table[cell] = [row[name] for name in SUMS]
        return cls(table)


def count_totals(
    *,
    weight: NDArray[Any],
    is_wcb: NDArray[Any],
    category: NDArray[Any],
    trigger: NDArray[Any],
    w_candidate: NDArray[Any],
    mass_window: NDArray[Any],
    one_lepton_four_jets: NDArray[Any],
) -> Totals:
    """Count a chunk, given one value for every event read. Each mask includes the trigger.

    `category` indexes `CATEGORIES`. With no W candidate it is `non` or `qcd`, according to
    whether the event has a hadronic W.
    """
    weight = np.asarray(weight, dtype=np.float64)
    if not np.isfinite(weight).all():
        raise InputError("a generator weight is not finite")
    cell = np.asarray(is_wcb, dtype=np.int64) * len(CATEGORIES) + category
    masks = (np.ones(len(weight), bool), trigger, w_candidate, mass_window, one_lepton_four_jets)
    table = np.zeros(_SHAPE)
    for step, mask in enumerate(masks):
        for power in range(len(SUMS)):
            sums = np.bincount(cell[mask], weight[mask] ** power, minlength=2 * len(CATEGORIES))
            table[step, ..., power] = sums.reshape(2, -1)
    return Totals(table)
