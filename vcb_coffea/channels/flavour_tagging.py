"""The 15 flavour-tagging uncertainties: 3 flavours × 5 tags."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Self

import awkward as ak
import numpy as np

from vcb_coffea import files
from vcb_coffea.channels.corrections import Correction
from vcb_coffea.channels.tags import FLAVOURS, TAGS
from vcb_coffea.errors import ConfigError
from vcb_coffea.events.arrays import flat
from vcb_coffea.histograms.layout import FLAVOUR_TAG_PREFIX, Array

TABLE_B1 = Path(__file__).with_name("table_b1.json")
SOURCES = tuple(f"{FLAVOUR_TAG_PREFIX}{flavour}_{tag}_up" for flavour in FLAVOURS for tag in TAGS)


@dataclass(frozen=True)
class FlavourUncertainties:
    """δ by flavour, region and pT, from a correctionlib file."""

    correction: Correction

    @classmethod
    def load(cls, location: files.Location | None) -> Self:
        """From a correctionlib file, or else the paper's Table B1."""
        table = cls(Correction.load(location or TABLE_B1, "flavour_tag_uncertainty"))
        probe = {"pt": [50.0] * 3, "eta": [0.5] * 3, "hadron_flavour": list(FLAVOURS.values())}
        table.factors(ak.Array(probe))
        return table

    def factors(self, jets: ak.Array) -> Array:
        """Jets × tags × `SOURCES`: 1 + δ where the source is of that flavour and tag, else 1."""
        pt, eta, flavour = (flat(jets[name]) for name in ("pt", "eta", "hadron_flavour"))
        factors = np.ones((len(pt), len(TAGS), len(SOURCES)))
        for source, (code, tag) in enumerate(product(FLAVOURS.values(), TAGS)):
            chosen = np.flatnonzero(flavour == code)
            delta = self.correction(pt[chosen], eta[chosen], flavour=code, region=tag)
            if not (np.abs(delta) < 1).all():
                origin = self.correction.origin
                raise ConfigError(f"{origin}: δ must be a relative uncertainty below 1")
            factors[chosen, TAGS.index(tag), source] += delta
        return factors
