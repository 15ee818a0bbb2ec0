"""The leaves that the analysis reads."""

from collections.abc import Container
from typing import Any

import uproot

from vcb_coffea.errors import InputError

TREE = "Delphes"
SMALL_R = "JetPUPPI"
LARGE_R = "JetPUPPIAK8"
CANDIDATES = "ParticleFlowCandidate"
SOFT_DROP = "SoftDroppedP4[5]"

_JET = ("PT", "Eta", "Phi", "Mass", "Constituents")
_LEPTON = ("PT", "Eta", "Phi", "IsolationVar")
_TRACK = ("D0", "ErrorD0", "DZ", "ErrorDZ")
REQUIRED = {
    "Event": ("Weight",),
    "Muon": _LEPTON,
    "Electron": _LEPTON,
    SMALL_R: (*_JET, "Flavor"),
    LARGE_R: (*_JET, SOFT_DROP),
    "PuppiMissingET": ("MET", "Phi"),
    CANDIDATES: ("fUniqueID", "PT", "Eta", "Phi", "Mass", "PID", "Charge", *_TRACK),
    "Vertex": ("Z",),
    "Particle": ("PID", "D1", "D2", "PT", "Eta", "Phi"),
}
OPTIONAL = (LARGE_R, "PuppiMissingET", "Particle")
"""A file may lack one of these altogether, until an analysis asks for it."""
SUITABLE_CARDS = (
    "The full JetClass-II card has them (not its onlyFatJet variant), as does `vcb simulate`'s."
)


def recognises(tree: Any) -> bool:
    return isinstance(tree, uproot.TTree) and tree.name == TREE


def missing_branches(present: Container[str]) -> list[str]:
    """The absent `Collection.Leaf` names. A collection with no leaf at all is named once."""
    missing = []
    for collection, leaves in REQUIRED.items():
        absent = [name for leaf in leaves if (name := f"{collection}.{leaf}") not in present]
        if len(absent) < len(leaves):
            missing += absent
        elif collection not in OPTIONAL:
            missing.append(collection)
    return missing


def require_branches(present: Container[str], url: str) -> None:
    if missing := missing_branches(present):
        raise InputError(f"{url}: lacks the branches {', '.join(missing)}.\n{SUITABLE_CARDS}")
