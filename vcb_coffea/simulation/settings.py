"""Everything that decides what the events of one slice of a sample look like."""

import hashlib
import re
from pathlib import Path
from typing import Any, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from vcb_coffea.config.base import Section
from vcb_coffea.errors import ConfigError
from vcb_coffea.simulation.processes import (
    DILEPTON,
    ENERGIES,
    HPLUS,
    HPLUS_MASSES,
    PROCESSES,
    Enrichment,
    WDecay,
)
from vcb_coffea.simulation.resonances import Resonances

MAX_PT = 3000.0
MAX_PILE_UP = 200.0
_PYTHIA_SEEDS = 899_999_999
_PATHS = {"lhe": {"path"}, "card": {"path"}}


class UserFile(Section):
    """A file of the user's. It may move between runs, but not change."""

    path: str
    sha256: str

    @classmethod
    def at(cls, path: Path) -> Self:
        try:
            with path.open("rb") as stream:
                digest = hashlib.file_digest(stream, "sha256")
        except OSError as error:
            raise ConfigError(f"{path}: cannot be read ({error.strerror})") from error
        return cls(path=str(path.resolve()), sha256=digest.hexdigest())


class Slice(Section):
    """A part of a sample that has its own folder and cross section."""

    process: str
    sample: str
    pt_min: float = Field(0.0, ge=0, le=MAX_PT)
    pt_max: float | None = Field(None, gt=0)
    w_decay: WDecay = "all"
    lepton_pt: float = Field(0.0, ge=0, le=200)
    resonances: Resonances | None = None
    lhe: UserFile | None = None
    pythia: tuple[str, ...] = ()
    card: UserFile | None = None
    pile_up: float = Field(0.0, ge=0, le=MAX_PILE_UP)
    full: bool = False
    seed: int = Field(0, ge=0)
    enrich: Enrichment | None = None
    energy: float = ENERGIES[0]
    """In TeV. A Les Houches file brings its own."""
    mass: float | None = None
    """Of the charged Higgs boson, in GeV."""

    @model_serializer(mode="wrap")
    def _dump(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Only the process that has a mass states one."""
        fields: dict[str, Any] = handler(self)
        if self.mass is None:
            fields.pop("mass", None)
        return fields

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.process not in PROCESSES:
            raise ValueError(f"unknown process '{self.process}'; use {', '.join(PROCESSES)}")
        process = PROCESSES[self.process]
        if (self.mass is None) == (self.process == HPLUS):
            raise ValueError(f"the process {HPLUS} and one --mass go together")
        if self.mass is not None and not HPLUS_MASSES[0] <= self.mass <= HPLUS_MASSES[1]:
            raise ValueError("--mass takes {:g} to {:g} GeV for this process".format(*HPLUS_MASSES))
        if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", self.sample, re.ASCII):
            raise ValueError("a sample's name has up to 64 letters, digits, _ and -")
        if self.pt_max is not None and self.pt_max < self.pt_min + 1:
            raise ValueError("pT edges must rise by 1 GeV or more")
        if self.w_decay != "all" and process.leptonic_w is None:
            raise ValueError(f"{self.process} has no slices in W flavour")
        if process.total and (self.w_decay == "cb") != (process.replaces is not None):
            raise ValueError("W → bc, and only that, is in ttbar_cb, tw_cb and ww_cb")
        if (self.lhe is None) == (self.process == "lhe"):
            raise ValueError("the process lhe and the option --lhe go together")
        if self.lhe and (self.pt_min or self.pt_max):
            raise ValueError("an LHE file cannot be sliced in pT")
        if (self.resonances is None) == (self.process == "resonances"):
            raise ValueError(
                f"--mass, --decays and --mass-over-pt are for resonances; {HPLUS} takes --mass"
            )
        if self.process in ("wjets", "qcd", "resonances") and self.pt_min < 20:
            raise ValueError(f"{self.process} starts at a pT of 20 GeV or more")
        if self.energy not in ENERGIES:
            raise ValueError("--energy takes 13, 13.6 or 14, in TeV")
        if self.enrich and (process.total is None or self.process == DILEPTON):
            raise ValueError(f"--enrich is for ttbar, tw, ww, their _cb samples, wjets and {HPLUS}")
        if self.resonances:
            if self.pt_max is None or self.pt_max > MAX_PT:
                raise ValueError(f"resonances need an upper pT of at most {MAX_PT:g} GeV")
            self.resonances.check_reach(self.pt_min)
        return self

    @property
    def name(self) -> str:
        parts = []
        if (self.pt_min, self.pt_max) != PROCESSES[self.process].pt:
            upper = "inf" if self.pt_max is None else f"{self.pt_max:g}"
            parts.append(f"pt{self.pt_min:g}-{upper}")
        if self.w_decay != "all" and not PROCESSES[self.process].replaces:
            parts.append(self.w_decay)
        if self.enrich:
            parts.append(self.enrich)
        return "_".join(parts) or "all"

    @property
    def is_for_analysis(self) -> bool:
        """False for the samples that train taggers, which have no cross section to speak of."""
        return self.lhe is not None or PROCESSES[self.process].total is not None

    def identity(self) -> dict[str, object]:
        """The settings that a resumed run must repeat."""
        return self.model_dump(mode="json", exclude=_PATHS)

    def digest(self) -> str:
        return hashlib.sha256(self._chosen().encode()).hexdigest()[:16]

    def _chosen(self) -> str:
        # Without defaults, so that a setting added in a later release changes no old seed.
        return self.model_dump_json(exclude=_PATHS, exclude_defaults=True)

    def job_seed(self, *job: object) -> int:
        """A seed that differs between any two jobs, slices and samples."""
        digest = hashlib.sha256(repr((self._chosen(), job)).encode()).hexdigest()
        return 1 + int(digest, 16) % _PYTHIA_SEEDS

    def overlaps(self, other: "Slice") -> bool:
        """Slices that are enriched for different channels never do: each serves only its own."""
        if self.enrich and other.enrich and self.enrich != other.enrich:
            return False
        below = self.pt_max is not None and self.pt_max <= other.pt_min
        above = other.pt_max is not None and other.pt_max <= self.pt_min
        decays = {self.w_decay, other.w_decay}
        return not (below or above) and (len(decays) == 1 or "all" in decays)
