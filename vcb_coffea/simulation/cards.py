"""The text of the Pythia and Delphes configuration of a job."""

from vcb_coffea.simulation.processes import PROCESSES, w_channels
from vcb_coffea.simulation.settings import Slice

LHE_FILE = "events.lhe"
PILE_UP_FILE = "minimum_bias.pileup"
MINIMUM_BIAS = ["SoftQCD:inelastic = on"]

_KINEMATICS = "PT Eta Phi Mass"
_LEPTON = "PT Eta Phi Charge IsolationVar"
_LEAVES = {
    "Event": "Number ProcessID Weight",
    "Particle": f"PID Status M1 M2 D1 D2 Charge {_KINEMATICS}",
    "Vertex": "X Y Z",
    "ParticleFlowCandidate": f"fUniqueID PID Charge {_KINEMATICS} D0 DZ ErrorD0 ErrorDZ",
    "JetPUPPI": f"{_KINEMATICS} Flavor Constituents",
    "JetPUPPIAK8": f"{_KINEMATICS} SoftDroppedP4* Constituents",
    "Electron": _LEPTON,
    "Muon": _LEPTON,
    "PuppiMissingET": "MET Eta Phi",
}
_GEN_JET_LEAVES = {"GenJet": _KINEMATICS}
_B_MESON_LEAVES = {
    "Event": _LEAVES["Event"],
    "Particle": f"PID {_KINEMATICS}",
    "Track": "PID Charge PT Eta Phi D0 DZ ErrorD0 ErrorDZ",
}


def pythia_card(lines: list[str], events: int, seed: int) -> str:
    common = ["Beams:eCM = 13000", "Print:quiet = on", "Init:showProcesses = off"]
    job = [f"Main:numberOfEvents = {events}", "Random:setSeed = on", f"Random:seed = {seed}"]
    return "\n".join([*common, *lines, *job, ""])


def event_settings(piece: Slice) -> list[str]:
    process = PROCESSES[piece.process]
    lines = [*process.settings, f"Vcb:leptonPt = {piece.lepton_pt}"]
    if process.leptonic_w is not None:
        lines += w_channels(piece.w_decay, process.leptonic_w)
    if not is_complete(piece):
        lines.append("Vcb:pruneRecord = on")
    lines += piece.pythia
    if piece.lhe or piece.resonances:
        return [*lines, "Beams:frameType = 4", f"Beams:LHEF = {LHE_FILE}"]
    return [*lines, *_pt_range(piece)]


def cross_section_settings(piece: Slice) -> tuple[list[str], list[str]]:
    """The hard process alone: within the slice's pT, and the whole that a total corrects."""
    process = PROCESSES[piece.process]
    quick = ["PartonLevel:all = off", "ProcessLevel:resonanceDecays = off", "Check:event = off"]
    return (
        [*process.settings, *piece.pythia, *_pt_range(piece), *quick],
        [*(process.reference or process.settings), *piece.pythia, *quick],
    )


def _pt_range(piece: Slice) -> list[str]:
    upper = -1 if piece.pt_max is None else piece.pt_max
    return [f"PhaseSpace:pTHatMin = {piece.pt_min}", f"PhaseSpace:pTHatMax = {upper}"]


def is_complete(piece: Slice) -> bool:
    """Another card's modules may follow any link of the record, and its readers need any leaf."""
    return piece.full or piece.card is not None


def leaves(piece: Slice) -> list[str]:
    """The leaves to write. An empty list stands for all."""
    if is_complete(piece):
        return []
    branches = _LEAVES | _GEN_JET_LEAVES if _wants_gen_jets(piece) else _LEAVES
    if piece.process == "b_mesons":
        branches = _B_MESON_LEAVES
    sizes = [f"{branch}_size" for branch in branches]
    return sizes + [f"{branch}.{leaf}" for branch in branches for leaf in branches[branch].split()]


def _wants_gen_jets(piece: Slice) -> bool:
    return piece.full or (PROCESSES[piece.process].total is None and piece.lhe is None)


def before_card(piece: Slice) -> str:
    # No module may have a setting of the same name: Tcl would assign to the global instead.
    return f"set VcbPileUp {piece.pile_up}\nset VcbGenJets {int(_wants_gen_jets(piece))}\n"


def after_card(piece: Slice) -> str:
    # A card without this module has no such namespace; the driver refuses pile-up for it.
    return (
        f"catch {{set PileUpMerger::MeanPileUp {piece.pile_up}}}\n"
        f"catch {{set PileUpMerger::PileUpFile {PILE_UP_FILE}}}\n"
    )
