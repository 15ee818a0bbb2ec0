"""The two kinds of event that tagging keeps. Some file formats hold only one of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.selection import Selection

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Topology:
    may_pass: Callable[[Any, Any, Any, Selection], Any]
    """From the numbers of leptons, jets and large-R jets within the margins."""
    steps: dict[str, Callable[[ak.Array, Selection], Any]]
    """The rows of its cutflow after the trigger, on events whose objects are selected."""
    needs_large_r_scores: bool = False
    hint: str = ""
    """Added to the message that the inputs have no such events."""

    def passes(self, events: ak.Array, selection: Selection) -> Mask:
        return np.asarray(self.steps[self.last_step](events, selection))

    @property
    def last_step(self) -> str:
        return list(self.steps)[-1]


def _one_lepton_and_jets(n_leptons: Any, n_jets: Any, selection: Selection) -> Any:
    return (n_leptons == 1) & (n_jets >= selection.resolved_min_jets)


TOPOLOGIES = {
    "boosted": Topology(
        may_pass=lambda n_leptons, n_jets, n_large_jets, selection: n_large_jets > 0,
        steps={
            "w_candidate": lambda events, _: events.has_fatjet,
            "mass_window": lambda events, _: ~ak.is_none(events.w_candidate),
        },
        needs_large_r_scores=True,
        hint=" (standard NanoAOD has no bc score; name your own branches under `nanoaod`)",
    ),
    "resolved": Topology(
        may_pass=lambda n_leptons, n_jets, _, cuts: _one_lepton_and_jets(n_leptons, n_jets, cuts),
        steps={
            "one_lepton_four_jets": lambda events, cuts: _one_lepton_and_jets(
                events.n_leptons, ak.num(events.jets), cuts
            )
        },
    ),
}
