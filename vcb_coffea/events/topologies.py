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
    follows_skim: bool = False
    """Whether `n_leptons` and `resolved_min_jets` define it."""
    hint: str = ""
    """Added to the message that the inputs have no such events."""

    def passes(self, events: ak.Array, selection: Selection) -> Mask:
        return np.asarray(self.steps[self.last_step](events, selection))

    def cuts(self, selection: Selection) -> Selection:
        """Those that its events' objects are selected with."""
        return (
            selection if self.follows_skim else selection.model_copy(update={"n_leptons": (1, 1)})
        )

    @property
    def last_step(self) -> str:
        return list(self.steps)[-1]


def _is_resolved(n_leptons: Any, n_jets: Any, selection: Selection) -> Any:
    fewest, most = selection.n_leptons
    return (n_leptons >= fewest) & (n_leptons <= most) & (n_jets >= selection.resolved_min_jets)


TOPOLOGIES = {
    "boosted": Topology(
        may_pass=lambda n_leptons, _, n_large_jets, cuts: (n_leptons > 0) & (n_large_jets > 0),
        steps={
            "w_candidate": lambda events, _: (events.n_leptons > 0) & events.has_fatjet,
            "mass_window": lambda events, _: (
                (events.n_leptons > 0) & ~ak.is_none(events.w_candidate)
            ),
        },
        needs_large_r_scores=True,
        hint=" (standard NanoAOD has no bc score; name your own branches under `nanoaod`)",
    ),
    "resolved": Topology(
        may_pass=lambda n_leptons, n_jets, _, cuts: _is_resolved(n_leptons, n_jets, cuts),
        steps={
            # Named after the default skim, under which name the totals store it.
            "one_lepton_four_jets": lambda events, cuts: _is_resolved(
                events.n_leptons, ak.num(events.jets), cuts
            )
        },
        follows_skim=True,
    ),
}
