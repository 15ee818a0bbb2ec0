"""Pairs of spin-0 resonances of varied mass and pT, as Les Houches events to train taggers on."""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
import vector
from pydantic import Field, PositiveFloat, model_validator

from vcb_coffea.config.base import Section

# Daughters of X⁰ and of X⁺. Pythia itself decays X⁰ → WW → four quarks.
NEUTRAL: dict[str, tuple[int, ...]] = {
    "bb": (5, -5),
    "cc": (4, -4),
    "ss": (3, -3),
    "uu": (2, -2),
    "dd": (1, -1),
    "gg": (21, 21),
    "ee": (11, -11),
    "mumu": (13, -13),
    "tautau": (15, -15),
    "ww": (),
}
CHARGED = {"bc": (4, -5), "bq": (2, -5), "cs": (4, -3), "cq": (4, -1), "sq": (2, -3), "ud": (2, -1)}
MIXTURES: dict[str, dict[str, float]] = {
    "sophon": dict.fromkeys(("bb", "cc", "ss", "gg", "bc", "bq", "cs", "cq", "sq", "tautau"), 2.0)
    | dict.fromkeys(("uu", "dd", "ee", "mumu"), 1.0),
    "sophon_ak4": dict.fromkeys(("bb", "cc", "ss", "gg"), 2.0)
    | dict.fromkeys(("uu", "dd", "ee", "mumu"), 1.0)
    | {"tautau": 4.0},
}
_MASSES = {1: 0.33, 2: 0.33, 3: 0.5, 4: 1.5, 5: 4.8, 11: 0.000511, 13: 0.10566, 15: 1.77682, 21: 0}
_WW_MIN_MASS = 100.0
_LOWEST_BEAM_ENERGY = 6500.0


class Resonances(Section):
    """pT is uniform in its logarithm; mass is uniform up to `mass_over_pt` × pT."""

    mass_min: float = Field(15.0, ge=15)
    mass_max: float = Field(500.0, le=1000)
    mass_over_pt: PositiveFloat | None = None
    decays: dict[str, PositiveFloat] = Field(MIXTURES["sophon"], min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.mass_max < self.mass_min:
            raise ValueError("the range of masses runs backwards")
        if unknown := sorted(self.decays.keys() - NEUTRAL.keys() - CHARGED.keys()):
            raise ValueError(f"unknown decay '{unknown[0]}'; use {', '.join(NEUTRAL | CHARGED)}")
        if "ww" in self.decays and self.mass_min < _WW_MIN_MASS:
            raise ValueError(f"the decay ww needs masses of {_WW_MIN_MASS:g} GeV or more")
        return self

    def check_reach(self, pt_min: float) -> None:
        if self.mass_over_pt and self.mass_over_pt * pt_min < self.mass_min:
            raise ValueError(f"at a pT of {pt_min:g} GeV, --mass-over-pt allows no mass in range")

    def les_houches(
        self, pt: tuple[float, float], count: int, seed: int, energy: float = 13.0
    ) -> Iterator[str]:
        """The lines of an LHE file with `count` events u ū → X X, at `energy` in TeV."""
        random, beam = np.random.default_rng(seed), 500 * energy
        yield '<LesHouchesEvents version="1.0">\n<init>\n'
        yield f"2212 2212 {beam} {beam} 0 0 0 0 3 1\n1 0 1 1\n</init>\n"
        for _ in range(count):
            yield self._event(random, math.exp(random.uniform(*np.log(pt))))
        yield "</LesHouchesEvents>\n"

    def _draw_decay(self, random: np.random.Generator, among: list[str]) -> str:
        shares = np.array([self.decays[name] for name in among])
        return among[random.choice(len(among), p=shares / shares.sum())]

    def _event(self, random: np.random.Generator, pt: float) -> str:
        first = self._draw_decay(random, list(self.decays))
        # Both are charged or neither is, which conserves charge and keeps each decay's share.
        table = CHARGED if first in CHARGED else NEUTRAL
        second = self._draw_decay(random, [name for name in self.decays if name in table])
        heaviest = min(self.mass_max, (self.mass_over_pt or math.inf) * pt)
        phi = random.uniform(-math.pi, math.pi)
        pair = [
            _resonance(random, pt, phi + turn, random.uniform(self.mass_min, heaviest))
            for turn in (0, math.pi)
        ]
        total = pair[0] + pair[1]
        forward, backward = (total.E + total.pz) / 2, (total.E - total.pz) / 2
        rows = [
            _row(2, -1, "0 0", "501 0", vector.obj(px=0, py=0, pz=forward, E=forward), 0),
            _row(-2, -1, "0 0", "0 501", vector.obj(px=0, py=0, pz=-backward, E=backward), 0),
        ]
        for sign, name, parent in zip((1, -1), (first, second), pair, strict=True):
            pdg_id = 37 * sign if table is CHARGED else 25
            rows.append(_row(pdg_id, 2 if table[name] else 1, "1 2", "0 0", parent, parent.mass))
            if table[name]:
                ids = [pid if pid == 21 else sign * pid for pid in table[name]]
                rows += _decay(random, parent, ids, mother=len(rows))
        return f"<event>\n{len(rows)} 1 1 {pair[0].Mt:.6g} -1 -1\n{''.join(rows)}</event>\n"


def _resonance(
    random: np.random.Generator, pt: float, phi: float, mass: float
) -> vector.MomentumObject4D:
    transverse = math.hypot(pt, mass)
    # Central, and never asking for more than 70% of a proton's momentum.
    reach = min(2.2, math.log(0.7 * _LOWEST_BEAM_ENERGY / transverse))
    rapidity = random.triangular(-1.5 * reach, 0, 1.5 * reach)
    while abs(rapidity) > reach:
        rapidity = random.triangular(-1.5 * reach, 0, 1.5 * reach)
    pz, energy = transverse * math.sinh(rapidity), transverse * math.cosh(rapidity)
    return vector.obj(px=pt * math.cos(phi), py=pt * math.sin(phi), pz=pz, E=energy)


def _decay(
    random: np.random.Generator, parent: vector.MomentumObject4D, ids: list[int], mother: int
) -> list[str]:
    masses = [_MASSES[abs(pid)] for pid in ids]
    square = parent.mass**2
    size = math.sqrt((square - sum(masses) ** 2) * (square - (masses[0] - masses[1]) ** 2))
    direction = random.normal(size=3)
    momentum = direction / np.linalg.norm(direction) * size / (2 * parent.mass)
    line, other = 500 + 2 * mother, 501 + 2 * mother
    rows = []
    for sign, pid, mass in zip((1, -1), ids, masses, strict=True):
        px, py, pz = (sign * momentum).tolist()
        at_rest = vector.obj(px=px, py=py, pz=pz, E=math.hypot(px, py, pz, mass))
        if pid == 21:
            colours = f"{line} {other}" if sign > 0 else f"{other} {line}"
        else:
            colours = "0 0" if abs(pid) > 6 else f"{line} 0" if pid > 0 else f"0 {line}"
        rows.append(_row(pid, 1, f"{mother} {mother}", colours, at_rest.boost_p4(parent), mass))
    return rows


def _row(
    pid: int, status: int, mothers: str, colours: str, p: vector.MomentumObject4D, mass: float
) -> str:
    numbers = " ".join(f"{value:.12e}" for value in (p.px, p.py, p.pz, p.E, mass))
    return f"{pid} {status} {mothers} {colours} {numbers} 0 9\n"
