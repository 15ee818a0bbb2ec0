"""The paper's triggered yields, by which its authors' ntuples are normalised."""

from dataclasses import dataclass
from math import isclose

from scipy.special import pdtrc

from vcb_coffea.config.selection import WCandidateCuts
from vcb_coffea.errors import InputError
from vcb_coffea.events.store import Header
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.events.totals import STEPS, Totals

_PER_PB = 140_000
_W_TO_BC = 0.041**2 / 2
# Another generator may pass 30% more often. Beyond that, an excess this unlikely is a filter.
_LEEWAY, _CHANCE = 1.3, 1e-4
_JET_CUTS = ("min_pt", "max_abs_eta", "min_lepton_dr")


@dataclass(frozen=True)
class _Yields:
    """From Table C1, at 140/fb."""

    trigger: float
    w_candidate: float
    mass_window: float
    one_lepton_four_jets: float


_TABLE_C1 = {
    "ttbar": _Yields(1.8e7, 2.9e6, 1.2e6, 1.1e7),
    "tW": _Yields(1.6e6, 2.1e5, 8.7e4, 5.8e5),
    "WW": _Yields(2.3e6, 1.4e5, 4.6e4, 2.0e5),
    "W+jets": _Yields(2.5e9, 8.3e6, 1.1e6, 2.1e7),
}


def unfiltered_weights(
    name: str, topology: str, header: Header, totals: Totals, cross_section: float
) -> tuple[float, str | None]:
    """The sum of weights that a triggered cross section stands for, and any caveat.

    A filtered ntuple with the inclusive figure would give yields many times too large. One that
    was filtered on a large-R jet is normalised to the paper's yield with such a jet.
    """
    steps = TOPOLOGIES[topology].steps
    for process, paper in _TABLE_C1.items():
        shares = (1,) if process == "W+jets" else (1, _W_TO_BC)
        inclusive = (paper.trigger / _PER_PB * share for share in shares)
        if not any(isclose(cross_section, figure, rel_tol=0.01) for figure in inclusive):
            continue
        last = TOPOLOGIES[topology].last_step
        found, expected = (
            totals.events_at(last),
            totals.n_events * getattr(paper, last) / paper.trigger,
        )
        if not found or pdtrc(found - 1, _LEEWAY * expected) >= _CHANCE:
            break
        ours, theirs = header.contents.selection.w_candidate, WCandidateCuts()
        has_paper_cut = all(getattr(ours, key) == getattr(theirs, key) for key in _JET_CUTS)
        if "w_candidate" in steps and has_paper_cut:
            with_jet = totals.table[STEPS.index("w_candidate"), ..., 1].sum()
            caveat = (
                f"The {topology} files of {name} were filtered, so they are normalised to the "
                f"paper's {process} yield with a large-R jet. Earlier cutflow rows are too low."
            )
            return with_jet * paper.trigger / paper.w_candidate, caveat
        raise InputError(
            f"{name}: {found} of its {totals.n_events} rows pass the {topology} preselection, "
            f"where inclusive {process} gives about {expected:.0f}. It was filtered, so give its "
            "triggered cross section after the filter."
        )
    return totals.sum_weights, None
