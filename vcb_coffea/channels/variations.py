"""Factors on event weights: the 15 flavour-tagging sources and the user's systematics."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, Self

import awkward as ak
import numpy as np
from correctionlib import schemav2
from numpy.typing import NDArray

from vcb_coffea import files
from vcb_coffea.channels.regions import FLAVOURS, REGIONS, flavour_index
from vcb_coffea.config.systematics import Systematic, Variable
from vcb_coffea.errors import ConfigError
from vcb_coffea.events.arrays import flat
from vcb_coffea.histograms.layout import FLAVOUR_TAG_PREFIX, NOMINAL

TABLE_B1 = Path(__file__).with_name("table_b1.json")
_CORRECTION = "flavour_tag_uncertainty"
_INPUTS = ("flavour", "region", "pt", "eta", "abseta")
_SOURCES = tuple(f"{FLAVOUR_TAG_PREFIX}{f}_{r}_up" for f, r in product(FLAVOURS, REGIONS))

Factors = dict[str, NDArray[np.float64]]


@lru_cache(maxsize=4)
def _corrections(text: str) -> Any:
    # Through the schema, as the evaluator alone refuses a bin edge typed as 20 and not 20.0.
    return schemav2.CorrectionSet.model_validate_json(text).to_evaluator()


@dataclass(frozen=True)
class FlavourUncertainties:
    """δ by flavour, region and pT, as the text of a correctionlib file."""

    text: str
    origin: str

    @classmethod
    def load(cls, location: files.Location | None) -> Self:
        table = cls(files.read_text(location or TABLE_B1), str(location or "Table B1"))
        for flavour, region in product(FLAVOURS.values(), REGIONS):
            table.delta(flavour, region, np.array([50.0]), np.array([0.5]))
        return table

    def delta(self, flavour: int, region: str, pt: NDArray[Any], eta: NDArray[Any]) -> NDArray[Any]:
        values = dict(zip(_INPUTS, (flavour, region, pt, eta, np.abs(eta)), strict=True))
        try:
            correction = _corrections(self.text)[_CORRECTION]
            delta = correction.evaluate(*(values[spec.name] for spec in correction.inputs))
        except (KeyError, IndexError, RuntimeError, ValueError) as error:
            raise ConfigError(
                f"{self.origin}: needs a correction '{_CORRECTION}' of {', '.join(_INPUTS)} that "
                f"covers flavour {flavour} in {region} ({str(error).partition(chr(10))[0]})"
            ) from error
        if not (np.abs(delta) < 1).all():
            raise ConfigError(f"{self.origin}: δ must be a relative uncertainty below 1")
        return np.broadcast_to(delta, pt.shape)

    def factors(self, events: ak.Array, probability: NDArray[Any] | None = None) -> Factors:
        """For each source, the product of 1 + δ over an event's jets of its flavour and region.

        With `probability` (jets × regions), its mean over the regions that the jets could be in.
        """
        jets = events.jets
        event = np.repeat(np.arange(len(events)), ak.num(jets))
        pt, eta = flat(jets.pt, np.float64), flat(jets.eta, np.float64)
        flavour = flavour_index(flat(jets.hadron_flavour))
        if probability is None:
            probability = flat(jets.region)[:, None] == np.arange(len(REGIONS))
        factors = []
        for (f, code), (r, region) in product(enumerate(FLAVOURS.values()), enumerate(REGIONS)):
            chosen = np.flatnonzero((flavour == f) & (probability[:, r] > 0))
            change = probability[chosen, r] * self.delta(code, region, pt[chosen], eta[chosen])
            factors.append(np.exp(np.bincount(event[chosen], np.log1p(change), len(events))))
        return dict(zip(_SOURCES, factors, strict=True))


def _values(events: ak.Array, variable: Variable | None) -> NDArray[Any]:
    if variable is None:
        return np.zeros(len(events))
    values = {
        "lepton_pt": lambda: events.lepton.pt,
        "met": lambda: events.met.pt,
        "n_jets": lambda: ak.num(events.jets),
        "leading_jet_pt": lambda: ak.firsts(events.jets.pt),
        "ht": lambda: ak.sum(events.jets.pt, axis=1),
        "w_candidate_pt": lambda: events.w_candidate.pt,
    }[variable]()
    return flat(ak.fill_none(values, 0))


def _sides(name: str, systematic: Systematic) -> dict[str, tuple[float, ...]]:
    sides = {f"{name}_up": systematic.up, f"{name}_down": systematic.down}
    return {label: factors for label, factors in sides.items() if factors is not None}


def variation_names(systematics: Mapping[str, Systematic]) -> tuple[str, ...]:
    own = (label for name, source in systematics.items() for label in _sides(name, source))
    return (NOMINAL, *_SOURCES, *own)


def systematic_factors(
    events: ak.Array, sample: str, systematics: Mapping[str, Systematic]
) -> Factors:
    factors = {}
    for name, systematic in systematics.items():
        applies = sample in systematic.samples or not systematic.samples
        bins = np.searchsorted(systematic.boundaries, _values(events, systematic.variable), "right")
        for label, by_bin in _sides(name, systematic).items():
            factors[label] = np.asarray(by_bin)[bins] if applies else np.ones(len(events))
    return factors
