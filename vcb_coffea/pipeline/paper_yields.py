"""The paper's triggered yields, which normalise only ntuples that were not filtered."""

from dataclasses import dataclass
from math import isclose

from scipy.special import pdtrc

from vcb_coffea.errors import InputError
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.events.totals import Totals

_PER_PB = 140_000
_W_TO_BC = 0.041**2 / 2
# Another generator may pass 30% more often. Beyond that, an excess this unlikely is a filter.
_LEEWAY, _CHANCE = 1.3, 1e-4


@dataclass(frozen=True)
class _Yields:
    """From Table C1, at 140/fb."""

    triggered: float
    boosted: float
    resolved: float


_TABLE_C1 = {
    "ttbar": _Yields(1.8e7, 1.2e6, 1.1e7),
    "tW": _Yields(1.6e6, 8.7e4, 5.8e5),
    "WW": _Yields(2.3e6, 4.6e4, 2.0e5),
    "W+jets": _Yields(2.5e9, 1.1e6, 2.1e7),
}


def refuse_filtered(name: str, channel: str, totals: Totals, cross_section: float) -> None:
    """A filtered ntuple with the inclusive figure would give yields many times too large."""
    for process, paper in _TABLE_C1.items():
        inclusive = paper.triggered / _PER_PB
        shares = (1,) if process == "W+jets" else (1, _W_TO_BC)
        if any(isclose(cross_section, inclusive * share, rel_tol=0.01) for share in shares):
            expected = totals.n_events * getattr(paper, channel) / paper.triggered
            found = totals.events_at(TOPOLOGIES[channel].last_step)
            if found and pdtrc(found - 1, _LEEWAY * expected) < _CHANCE:
                raise InputError(
                    f"{name}: {found} of its {totals.n_events} rows pass the {channel} "
                    f"preselection, where inclusive {process} gives about {expected:.0f}. It was "
                    "filtered, so give its triggered cross section after the filter."
                )
