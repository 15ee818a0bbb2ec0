"""Everything that a processor needs besides events. It is sent to each worker once."""

from dataclasses import dataclass, field

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.channels.classifiers.base import Classifier
from vcb_coffea.channels.flavour_tagging import FlavourUncertainties
from vcb_coffea.channels.variations import Variations
from vcb_coffea.channels.weighting.response import Response
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.channels import RegionThresholds
from vcb_coffea.config.samples import Role
from vcb_coffea.events.arrays import flat
from vcb_coffea.histograms.blinding import Mask
from vcb_coffea.tagging.inference import Backend


@dataclass(frozen=True)
class Dataset:
    """One slice of a sample, normalised."""

    sample: str
    scale: dict[str, float]
    """By topology: the cross section in fb over the sum of weights of every event read."""
    role: Role = "background"
    keeps_wcb: bool = True
    """False where a dedicated signal sample supplies the W → bc events."""
    keeps_others: bool = True
    """False for a dedicated signal sample."""
    truth_needs_selection: bool = False
    """The authors' ntuples give no truth for events that fail their preselection."""
    repeats: dict[int, NDArray[np.int64]] = field(default_factory=dict)
    """Of data, by file identity: the entries that an earlier file also holds."""

    @property
    def is_data(self) -> bool:
        return self.role == "data"

    def counts(self, events: ak.Array) -> NDArray[np.bool_]:
        """Which events belong to this dataset and to no other."""
        counted = np.where(flat(events.is_wcb), self.keeps_wcb, self.keeps_others)
        for file, entries in self.repeats.items():
            counted &= ~((flat(events.file_id) == file) & np.isin(flat(events.entry), entries))
        return counted


@dataclass(frozen=True)
class Responses:
    jets: Response | None = None
    candidates: dict[tuple[float, ...], Response] = field(default_factory=dict)
    """By the edges of D_bc."""


@dataclass(frozen=True)
class Setup:
    analysis: Analysis
    datasets: dict[str, Dataset]
    thresholds: RegionThresholds
    """Of the small-R jets' tags."""
    uncertainties: FlavourUncertainties
    variations: dict[str, Variations] = field(default_factory=dict)
    """By topology."""
    responses: Responses = field(default_factory=Responses)
    """Empty without efficiency weighting."""
    classifiers: dict[str, Classifier] = field(default_factory=dict)
    """By channel."""
    backend: Backend = field(default_factory=Backend)
    masks: dict[str, Mask] = field(default_factory=dict)
    """By the `identity` of a processor. One that has none shows no data while blind."""
    unblind: bool = False
