"""Shifts of the jets' momenta and of the soft-drop mass, on events with their margins."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from vcb_coffea.channels.corrections import Correction
from vcb_coffea.channels.tags import FLAVOURS
from vcb_coffea.config.selection import Margins, Selection
from vcb_coffea.config.systematics import Systematic
from vcb_coffea.errors import ConfigError
from vcb_coffea.events import identity
from vcb_coffea.events.arrays import flat
from vcb_coffea.histograms.layout import Array

# Typical relative resolutions, for smearing an object that has no generated one to compare with.
_RESOLUTION = {"pt": 0.15, "msd": 0.1}
_MOST_SIGMAS = 2.0


@dataclass(frozen=True)
class ObjectShift:
    """One side of a systematic with `shift`."""

    systematic: Systematic
    sign: int
    correction: Correction | None = None

    @property
    def _field(self) -> str:
        return "pt" if self.systematic.shift in ("jet_scale", "jet_resolution") else "msd"

    @property
    def is_resolution(self) -> bool:
        return self.systematic.shift in ("jet_resolution", "mass_resolution")

    @property
    def collections(self) -> tuple[str, ...]:
        one = self.systematic
        if self._field == "msd" or one.jets == "large_r":
            return ("large_jets",)
        both = one.jets is None and one.flavour is None and not self.is_resolution
        return ("jets", "large_jets") if both else ("jets",)

    def _size(self, pt: NDArray[Any], eta: NDArray[Any], phi: Any, flavour: Any) -> Array:
        if self.correction is None:
            return np.full(len(pt), self.systematic.size)
        more = {"phi": np.asarray(phi, float), "flavour": np.asarray(flavour, int)}
        if self.correction.is_scale_factor:
            nominal, varied = (
                self.correction(pt, eta, systematic=side, **more)
                for side in ("nom", "up" if self.sign > 0 else "down")
            )
            size = self.sign * (varied / nominal - 1)
        else:
            size = self.correction(pt, eta, **more)
        if not (np.abs(size) <= 0.5).all():
            raise ConfigError(
                f"{self.correction.origin}: gives {np.abs(size).max():.3g}, where a relative "
                "uncertainty such as 0.02 is needed"
            )
        return size

    def _smearing(self, size: NDArray[Any]) -> Array:
        return np.asarray(_RESOLUTION[self._field] * np.sqrt((1 + np.abs(size)) ** 2 - 1))

    def _extremes(self, near_pt: float, max_eta: float) -> tuple[float, float]:
        """The lowest and highest factor on an object near a threshold in pT."""
        etas, phis = np.linspace(-0.999, 0.999, 25) * max_eta, np.linspace(-3, 3, 7)
        grid = product(np.array([0.9, 1]) * near_pt, etas, phis, FLAVOURS.values())
        size = self._size(*np.array(list(grid)).T)
        if self.is_resolution:
            most = max(np.abs(size).max(), _MOST_SIGMAS * self._smearing(size).max())
            return 1 - most, 1 + most
        return 1 + (self.sign * size).min(), 1 + (self.sign * size).max()

    def past_margins(self, selection: Selection, margins: Margins) -> str | None:
        """What it would carry across the cuts that tagged events do not hold, if anything."""
        candidate = selection.w_candidate
        for collection in self.collections:
            cuts = selection.jet if collection == "jets" else candidate
            low, high = self._extremes(cuts.min_pt, cuts.max_abs_eta)
            lower = {"jet_pt" if collection == "jets" else "large_r_pt": cuts.min_pt}
            for name, cut in (
                {"min_msd": candidate.min_msd} if self._field == "msd" else lower
            ).items():
                if cut / high < getattr(margins, name) * (1 - 1e-9):
                    return f"margins.{name} = {cut / high:.4g}, not {getattr(margins, name):g}"
            if self._field == "msd" and candidate.max_msd / low > margins.max_msd * (1 + 1e-9):
                return f"margins.max_msd = {candidate.max_msd / low:.4g}, not {margins.max_msd:g}"
        return None

    def _factors(self, events: ak.Array, collection: str, applies: NDArray[np.bool_]) -> Array:
        jets = events[collection]
        counts = flat(ak.num(jets))
        pt, eta, phi = (flat(jets[name], np.float64) for name in ("pt", "eta", "phi"))
        flavour = flat(jets.hadron_flavour) if collection == "jets" else np.zeros(len(pt))
        change = self.sign * self._size(pt, eta, phi, flavour)
        if self.is_resolution:
            value, true = (
                flat(jets[n], np.float64) for n in (self._field, f"generator_{self._field}")
            )
            state = np.repeat(identity.event_hash(events, identity.Purpose.SMEARING), counts)
            noise = ndtri(identity.to_uniform(identity.mix(state, flat(ak.local_index(jets)))))
            smeared = self._smearing(change) * noise.clip(-_MOST_SIGMAS, _MOST_SIGMAS)
            widened = change * ((value - true) / np.maximum(value, 1)).clip(-1, 1)
            change = np.where(true > 0, widened, smeared)
        if self.systematic.flavour is not None:
            change *= flavour == FLAVOURS[self.systematic.flavour]
        return np.asarray(1 + change * np.repeat(applies, counts))

    def __call__(self, events: ak.Array, applies: NDArray[np.bool_]) -> ak.Array:
        """Shift the events that it `applies` to. Tagger scores stay, and objects are not cut."""
        for collection in self.collections:
            jets, factor = events[collection], self._factors(events, collection, applies)
            if collection == "jets" and "met" in events.fields:
                events = _with_recoil(events, factor)
            counts = ak.num(jets)
            for name in ("pt", "mass") if self._field == "pt" else ("msd",):
                moved = (flat(jets[name]) * factor).astype(np.float32)
                jets = ak.with_field(jets, ak.unflatten(moved, counts), name)
            events = ak.with_field(events, jets, collection)
        return events


def _with_recoil(events: ak.Array, factor: Array) -> ak.Array:
    """Missing pT takes up what the small-R jets gain."""
    event = np.repeat(np.arange(len(events)), ak.num(events.jets))
    gain, phi = (factor - 1) * flat(events.jets.pt), flat(events.jets.phi, np.float64)
    met_pt, met_phi = flat(events.met.pt, np.float64), flat(events.met.phi, np.float64)
    x, y = (
        met_pt * part(met_phi) - np.bincount(event, gain * part(phi), len(events))
        for part in (np.cos, np.sin)
    )
    for name, values in (("pt", np.hypot(x, y)), ("phi", np.arctan2(y, x))):
        events = ak.with_field(events, values.astype(np.float32), ("met", name))
    return events
