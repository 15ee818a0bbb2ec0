"""From the words of a command line to slices."""

import itertools
import math
from pathlib import Path
from typing import Any

from vcb_coffea.errors import ConfigError
from vcb_coffea.simulation.commands import read_commands
from vcb_coffea.simulation.processes import HPLUS, PROCESSES
from vcb_coffea.simulation.resonances import MIXTURES
from vcb_coffea.simulation.settings import Slice, UserFile

MAX_SLICES = 100


def slices_from(
    process: str,
    *,
    name: str | None = None,
    pt: str | None = None,
    w_decay: str | None = None,
    mass: str | None = None,
    decays: str | None = None,
    mass_over_pt: float | None = None,
    lhe: Path | None = None,
    card: Path | None = None,
    pythia: Path | None = None,
    energy: float | None = None,
    **settings: Any,
) -> list[Slice]:
    process = process.strip().lower()
    if process not in PROCESSES:
        raise ConfigError(f"unknown process '{process}'; use {', '.join(PROCESSES)}")
    low, high = PROCESSES[process].pt
    edges = _numbers(pt, "--pt") if pt is not None else [low, high or math.inf]
    if not 2 <= len(edges) <= MAX_SLICES + 1:
        raise ConfigError(f"--pt takes 2 to {MAX_SLICES + 1} edges, such as 0,200,inf")
    flavours = _words(w_decay or ("cb" if PROCESSES[process].replaces else "all"))
    repeated = len(set(flavours)) < len(flavours) or ("all" in flavours and len(flavours) > 1)
    if not flavours or repeated:
        raise ConfigError("--w-decay takes all, or some of cq, uq and cb, each once")
    default_name = process
    if process == HPLUS:
        if len(masses := _numbers(mass or "", "--mass")) != 1:
            raise ConfigError(f"{HPLUS} takes one mass in GeV, such as --mass 130")
        settings["mass"], mass = masses[0], None
        default_name = f"{process}_{masses[0]:g}".replace(".", "p")
    settings |= {
        "process": process,
        "sample": default_name if name is None else name,
        "lhe": lhe and UserFile.at(lhe),
        "card": card and UserFile.at(card),
        "pythia": read_commands(pythia, process, bool(settings.get("enrich"))) if pythia else (),
    }
    if energy is not None:
        if lhe:
            raise ConfigError("--energy does not go with --lhe, whose file states its own")
        settings["energy"] = energy
    if process == "resonances" or mass or decays or mass_over_pt is not None:
        settings["resonances"] = _resonances(mass, decays, mass_over_pt)
    return [
        Slice.parse(
            settings
            | {"pt_min": low, "pt_max": None if up == math.inf else up, "w_decay": flavour},
            origin="",
        )
        for low, up in itertools.pairwise(edges)
        for flavour in flavours
    ]


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.lower().split(",") if word.strip()]


def _numbers(text: str, option: str) -> list[float]:
    try:
        return [float(word) for word in _words(text)]
    except ValueError as error:
        raise ConfigError(f"{option} takes numbers with commas between them") from error


def _resonances(mass: str | None, decays: str | None, mass_over_pt: float | None) -> dict[str, Any]:
    found: dict[str, Any] = {"mass_over_pt": mass_over_pt}
    if mass is not None:
        masses = _numbers(mass, "--mass")
        if len(masses) not in (1, 2):
            raise ConfigError("--mass takes one mass, or the lowest and the highest")
        found |= {"mass_min": masses[0], "mass_max": masses[-1]}
    if decays is not None:
        shares = [word.partition("=") for word in _words(decays)]
        listed = {name.strip(): share.strip() or 1 for name, _, share in shares}
        if len(listed) < len(shares):
            raise ConfigError("--decays names a decay twice")
        found["decays"] = MIXTURES.get(decays.strip().lower(), listed)
    return found
