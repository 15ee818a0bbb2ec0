"""Which variations a channel fills, and the factors of those that only reweigh events."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.corrections import Correction
from vcb_coffea.channels.lacking import CAUSES, needs_of
from vcb_coffea.channels.shifts import ObjectShift
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.systematics import Systematic
from vcb_coffea.errors import InputError
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.origin import Contents

_SIDES = ("up", "down")
_VARIABLES: dict[str, Callable[[ak.Array], Any]] = {
    "lepton_pt": lambda events: events.lepton.pt,
    "met": lambda events: events.met.pt,
    "n_jets": lambda events: ak.num(events.jets),
    "leading_jet_pt": lambda events: ak.firsts(events.jets.pt),
    "ht": lambda events: ak.sum(events.jets.pt, axis=1),
    "w_candidate_pt": lambda events: events.w_candidate.pt,
    "top_pt": lambda events: (events.top_pt + events.antitop_pt) / 2,
}


def _values(events: ak.Array, variable: str) -> NDArray[Any]:
    found = _VARIABLES[variable](events) if variable in _VARIABLES else events[variable]
    values = flat(ak.fill_none(found, 0))
    if found.ndim != 1 or np.isnan(values).any():
        raise InputError(f"systematics: the variable {variable} is not one number for each event")
    return values


@dataclass(frozen=True)
class Reweighting:
    """One side of a systematic with `up` or `weights`."""

    systematic: Systematic
    side: int
    rates: Mapping[str, float] = field(default_factory=dict)
    """By sample: the change of its cross section, where that is to be taken out."""
    rate: float = 1.0
    """That of the sample at hand."""

    def __call__(self, events: ak.Array, stored: tuple[str, ...]) -> NDArray[Any]:
        """The factor on each event's weight. `stored` names the weights that the events have."""
        one = self.systematic
        if one.weights:
            if one.weights[self.side] not in stored or not len(events):
                return np.ones(len(events))
            column = stored.index(one.weights[self.side])
            return np.asarray(flat(events.variations[:, column], np.float64) / self.rate)
        values = _values(events, one.variable) if one.variable else np.zeros(len(events))
        factors = np.asarray((one.up, one.down)[self.side])
        return np.asarray(factors[np.searchsorted(one.boundaries, values, "right")])


def _rates(
    name: str, systematic: Systematic, side: int, contents: Mapping[str, Contents]
) -> dict[str, float]:
    weight, rates = systematic.weights[side], {}
    for sample, has in contents.items():
        if systematic.keeps_cross_section and weight in has.variations:
            rates[sample] = has.varied_rates.get(weight, 0.0)
            if rates[sample] <= 0:
                raise InputError(
                    f"systematics.{name}: the files of {sample} have no sum of {weight} over all "
                    "generated events, so its change of the cross section cannot be taken out. "
                    "To keep that change, set `acceptance_only: false`."
                )
    return rates


@dataclass(frozen=True)
class Variations:
    """By the name on the `variation` axis."""

    reweightings: dict[str, Reweighting] = field(default_factory=dict)
    shifts: dict[str, ObjectShift] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)
    """Why each default shift that is missing could not be made."""
    caveats: list[str] = field(default_factory=list)
    knows_flavours: bool = True
    """Whether every sample has its jets' flavours, which efficiency weighting needs."""

    def acting_on(self, sample: str, analysis: Analysis) -> Self:
        def acts(side: Reweighting | ObjectShift) -> bool:
            return analysis.acts_on(side.systematic, sample)

        return replace(
            self,
            reweightings={
                name: replace(side, rate=side.rates.get(sample, 1.0))
                for name, side in self.reweightings.items()
                if acts(side)
            },
            shifts={name: side for name, side in self.shifts.items() if acts(side)},
        )

    @classmethod
    def plan(cls, analysis: Analysis, contents: Mapping[str, Contents]) -> Self:
        """What the events allow, given the `contents` of each simulated sample.

        A systematic of the user's own that they do not allow is an error. A default one is made
        from what there is, and `caveats` or `unavailable` says so.
        """
        plan = cls()
        for name, one in analysis.all_systematics.items():
            reached = {
                sample: has for sample, has in contents.items() if analysis.acts_on(one, sample)
            }
            plan._check_needs(name, one, analysis, reached)
            if one.shift is not None:
                plan._add_shift(name, one, analysis, reached)
            elif one.up or one.weights:
                sides = len(one.weights) or 1 + (one.down is not None)
                for side in range(sides):
                    rates = _rates(name, one, side, reached) if one.weights else {}
                    plan.reweightings[f"{name}_{_SIDES[side]}"] = Reweighting(one, side, rates)
                plan._check_weights(name, one, analysis, reached)
        if unflavoured := [s for s, has in contents.items() if "jet_flavours" in has.lacks]:
            plan.caveats.append(
                f"{', '.join(unflavoured)} lack {CAUSES['jet_flavours']}, so they have no "
                "flavour-tagging uncertainties, and efficiency weighting is off."
            )
        return replace(plan, knows_flavours=not unflavoured)

    def _check_needs(
        self, name: str, one: Systematic, analysis: Analysis, contents: Mapping[str, Contents]
    ) -> None:
        for need in sorted(needs_of(one)):
            lacking = ", ".join(sample for sample, has in contents.items() if need in has.lacks)
            if lacking and name in analysis.systematics:
                raise InputError(
                    f"systematics.{name}: needs {CAUSES[need]}, which the files of {lacking} lack"
                )
            if lacking:
                self.caveats.append(f"{name} does not vary {lacking}, which lack {CAUSES[need]}.")

    def _check_weights(
        self, name: str, one: Systematic, analysis: Analysis, contents: Mapping[str, Contents]
    ) -> None:
        # The fits take only the nominal yields of an alternative sample.
        lacking = [
            sample
            for sample, has in contents.items()
            if {*one.weights} - {*has.variations} and analysis.samples[sample].role != "alternative"
        ]
        if lacking and name in analysis.systematics:
            weight = min({*one.weights} - {*contents[lacking[0]].variations})
            raise InputError(
                f"systematics.{name}: {lacking[0]} has no weight {weight}, or it is empty in some "
                "of its events or files. `vcb inspect` lists a file's weights, and "
                "`samples` limits a systematic to some samples."
            )
        if lacking:
            self.caveats.append(
                f"{name} does not vary {', '.join(lacking)}, which lack its weights."
            )

    def _add_shift(
        self, name: str, one: Systematic, analysis: Analysis, contents: Mapping[str, Contents]
    ) -> None:
        correction = Correction.load(one.file, one.correction) if one.file else None
        sides = {f"{name}_up": ObjectShift(one, 1, correction)}
        # A resolution cannot be narrowed for every jet, so the fits mirror its widening.
        if not sides[f"{name}_up"].is_resolution:
            sides[f"{name}_down"] = ObjectShift(one, -1, correction)
        problems = {
            side: f"{side} needs {sample} to be tagged with {needed}"
            for side, shift in sides.items()
            for sample, has in contents.items()
            if (needed := shift.past_margins(analysis.selection, has.margins))
        }
        first = next(iter(problems.values()), None)
        if first and name in analysis.systematics:
            raise InputError(f"systematics.{first}. Widen `margins`, and tag again.")
        self.shifts.update({side: shift for side, shift in sides.items() if side not in problems})
        if first and len(problems) == len(sides):
            self.unavailable[name] = first
        elif first:
            self.caveats.append(f"{name} is the mirror image of its other side: {first}.")
