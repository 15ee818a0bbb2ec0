"""The tracks around a B meson, as a network's inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import vector
from numpy.typing import NDArray

from vcb_coffea.errors import InputError
from vcb_coffea.lists import offsets_of
from vcb_coffea.sources.base import Chunk, open_root, reading
from vcb_coffea.sources.branches import Branches
from vcb_coffea.tagging.inputs import Particles

SPECIES = {"pion": 211, "kaon": 321, "proton": 2212, "electron": 11, "muon": 13}
SIGNED = ("charge", *(f"{name}_charge" for name in SPECIES))
FEATURES = (
    *SIGNED,
    *(f"is_{name}" for name in SPECIES),
    "log_pt",
    "eta",
    "abs_delta_eta",
    "cos_delta_phi",
    "log_delta_r",
    "log_added_mass",
    "log_d0_significance",
    "log_dz_significance",
    "meson_log_pt",
    "meson_is_strange",
)
CLASSES = ("B", "anti_B")
"""A B⁰ or a Bs⁰ holds a b antiquark."""

_B_ZERO, _B_STRANGE = 511, 531
_PION_MASS = 0.1396
_MESON = ("PID", "PT", "Eta", "Phi", "Mass")
_TRACK = ("PID", "Charge", "PT", "Eta", "Phi", "D0", "DZ", "ErrorD0", "ErrorDZ")


@dataclass(frozen=True, eq=False)
class Mesons:
    """One B meson an event. An event may have no tracks."""

    tracks: Particles
    is_anti: NDArray[np.bool_]
    is_strange: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.is_anti)

    def take(self, chosen: NDArray[np.bool_]) -> "Mesons":
        return Mesons(self.tracks.take(chosen), self.is_anti[chosen], self.is_strange[chosen])

    def feature(self, name: str) -> NDArray[np.float32]:
        return self.tracks.features[:, FEATURES.index(name)]

    def conjugated(self) -> "Mesons":
        """The same events with every particle swapped for its antiparticle."""
        sign = np.where(np.isin(FEATURES, SIGNED), -1, 1).astype(np.float32)
        tracks = Particles(self.tracks.features * sign, self.tracks.vectors, self.tracks.offsets)
        return Mesons(tracks, ~self.is_anti, self.is_strange)

    @classmethod
    def concatenate(cls, parts: Sequence["Mesons"]) -> "Mesons":
        return cls(
            Particles.concatenate([part.tracks for part in parts]),
            np.concatenate([part.is_anti for part in parts]),
            np.concatenate([part.is_strange for part in parts]),
        )


def read_mesons(url: str) -> Mesons:
    """A file of `vcb simulate b_mesons`."""
    with open_root(url) as file:
        with reading(url):
            tree = file["Delphes"]
        names = [f"Particle/Particle.{leaf}" for leaf in _MESON]
        track_names = [f"Track/Track.{leaf}" for leaf in _TRACK]
        foreign = InputError(f"{url}: not a sample of `vcb simulate b_mesons`")
        if not set(names + track_names) <= set(tree.keys()):
            raise foreign
        branches = Branches(tree, Chunk(url, 0, tree.num_entries, 0))
        stored = {name: branches[name] for name in names + track_names}
    meson = {leaf: stored[name].values for leaf, name in zip(_MESON, names, strict=True)}
    kind = np.abs(meson["PID"])
    if (stored[names[0]].counts != 1).any() or not np.isin(kind, (_B_ZERO, _B_STRANGE)).all():
        raise foreign
    track = {leaf: stored[name].values for leaf, name in zip(_TRACK, track_names, strict=True)}
    counts = stored[track_names[0]].counts
    around = {leaf: np.repeat(values, counts) for leaf, values in meson.items()}
    return Mesons(_particles(track, around, counts), meson["PID"] < 0, kind == _B_STRANGE)


def _particles(
    track: dict[str, NDArray[np.float32]],
    meson: dict[str, NDArray[np.float32]],
    counts: NDArray[np.int64],
) -> Particles:
    own, signal = (
        vector.array(
            {name.lower(): columns[name].astype(float) for name in ("PT", "Eta", "Phi")}
            | {"mass": mass.astype(float)}
        )
        for columns, mass in ((track, np.full(counts.sum(), _PION_MASS)), (meson, meson["Mass"]))
    )
    species = {name: np.abs(track["PID"]) == pid for name, pid in SPECIES.items()}
    columns = {
        "charge": track["Charge"],
        **{f"{name}_charge": found * track["Charge"] for name, found in species.items()},
        **{f"is_{name}": found for name, found in species.items()},
        "log_pt": np.log(own.pt),
        "eta": own.eta - 3.5,
        "abs_delta_eta": np.abs(own.deltaeta(signal)),
        "cos_delta_phi": np.cos(own.deltaphi(signal)),
        "log_delta_r": np.log(own.deltaR(signal) + 0.05),
        "log_added_mass": np.log((own + signal).mass - signal.mass),
        "log_d0_significance": np.log1p(np.abs(track["D0"] / track["ErrorD0"])),
        "log_dz_significance": np.log1p(np.abs(track["DZ"] / track["ErrorDZ"])),
        "meson_log_pt": np.log(signal.pt / 5),
        "meson_is_strange": np.abs(meson["PID"]) == _B_STRANGE,
    }
    features = np.stack([columns[name] for name in FEATURES], axis=1, dtype=np.float32)
    vectors = np.stack([own.px, own.py, own.pz, own.energy], axis=1, dtype=np.float32)
    by_falling_pt = np.lexsort((-own.pt, np.repeat(np.arange(len(counts)), counts)))
    return Particles(features[by_falling_pt], vectors[by_falling_pt], offsets_of(counts))
