"""Everything that a processor needs besides events. It is sent to each worker once."""

from dataclasses import dataclass, field

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.classifier import FoldedClassifier
from vcb_coffea.channels.maps import EfficiencyMap
from vcb_coffea.channels.variations import FlavourUncertainties, variation_names
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.channels import RegionThresholds
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.histograms.layout import NO_CANDIDATE, OUTSIDE_WINDOW, Layout
from vcb_coffea.tagging.inference import Backend


@dataclass(frozen=True)
class Dataset:
    """One slice of a sample, normalised."""

    sample: str
    is_data: bool
    keeps_wcb: bool
    """False where a dedicated signal sample supplies the W → bc events."""
    keeps_others: bool
    """False for a dedicated signal sample."""
    scale: dict[str, float]
    """By channel: the cross section in fb over the sum of weights of every event read."""
    truth_needs_selection: bool = False
    """The authors' ntuples give no truth for events that fail their preselection."""

    def counts(self, events: ak.Array) -> NDArray[np.bool_]:
        """Which events belong to this dataset and to no other."""
        return np.where(flat(events.is_wcb), self.keeps_wcb, self.keeps_others)


def preselected(events: ak.Array, channel: str, analysis: Analysis) -> NDArray[np.bool_]:
    """A channel's selection before any tag requirement."""
    return TOPOLOGIES[channel].passes(events, analysis.selection)


def _with_edge(edges: tuple[float, ...], pinned: float | None) -> tuple[float, ...]:
    return edges if pinned is None else tuple(sorted({*edges, pinned}))


def channel_layout(analysis: Analysis, channel: str) -> Layout:
    pinned = analysis.fit.thresholds
    variations = variation_names(analysis.systematics)
    d_bc = _with_edge(analysis.boosted.d_bc_edges, pinned.d_bc)
    if channel == "boosted":
        score = _with_edge(analysis.boosted.score_edges, pinned.boosted_score)
        return Layout(CATEGORIES, variations, d_bc, score)
    score = _with_edge(analysis.resolved.score_edges, pinned.resolved_score)
    return Layout(("non", "qcd"), variations, (NO_CANDIDATE, OUTSIDE_WINDOW, *d_bc), score)


@dataclass(frozen=True)
class Setup:
    analysis: Analysis
    datasets: dict[str, Dataset]
    regions: RegionThresholds
    uncertainties: FlavourUncertainties
    maps: dict[str, EfficiencyMap] = field(default_factory=dict)
    """By channel. Empty without efficiency weighting."""
    classifiers: dict[str, FoldedClassifier] = field(default_factory=dict)
    backend: Backend = field(default_factory=Backend)
