"""The text of the Pythia and Delphes configuration of a job."""

from collections.abc import Sequence

from vcb_coffea.simulation.commands import value_of
from vcb_coffea.simulation.processes import ENERGIES, PROCESSES, hplus_decays, w_channels
from vcb_coffea.simulation.settings import Slice

LHE_FILE = "events.lhe"
PILE_UP_FILE = "minimum_bias.pileup"
LARGE_R_MIN_PT = 170.0
"""Where our card starts to store large-R jets, in GeV."""
MINIMUM_BIAS = ["SoftQCD:inelastic = on"]

SHOWER_VARIATIONS = {
    "isr_up": "isr:muRfac=2",
    "fsr_up": "fsr:muRfac=2",
    "isr_down": "isr:muRfac=0.5",
    "fsr_down": "fsr:muRfac=0.5",
}

_VARIED_SHOWER = [
    "UncertaintyBands:doVariations = on",
    f"UncertaintyBands:List = {{{','.join(map(' '.join, SHOWER_VARIATIONS.items()))}}}",
    # Varying branchings below 2.2 GeV would double the time, and add mostly noise.
    "UncertaintyBands:FSRpTmin2Fac = 20",
    "UncertaintyBands:overSampleFSR = 2",
    "UncertaintyBands:overSampleISR = 1.5",
]
_ENRICHED_SHOWER = ["Check:abortIfVeto = on"]  # so that each try starts with fresh weights

_KINEMATICS = "PT Eta Phi Mass"
_LEPTON = "PT Eta Phi Charge IsolationVar"
_LEAVES = {
    "Event": "Number ProcessID Weight",
    "Weight": "Weight",
    "Particle": f"PID Status M1 M2 D1 D2 Charge {_KINEMATICS}",
    "Vertex": "X Y Z",
    "ParticleFlowCandidate": f"fUniqueID PID Charge {_KINEMATICS} D0 DZ ErrorD0 ErrorDZ",
    "JetPUPPI": f"{_KINEMATICS} Flavor Constituents",
    "JetPUPPIAK8": f"{_KINEMATICS} SoftDroppedP4* Constituents",
    "Electron": _LEPTON,
    "Muon": _LEPTON,
    "PuppiMissingET": "MET Eta Phi",
    "GenJet": _KINEMATICS,
}
_ANALYSIS_LEAVES = {"GenJetAK8": f"{_KINEMATICS} SoftDroppedP4*"}
_B_MESON_LEAVES = {
    "Event": _LEAVES["Event"],
    "Particle": f"PID {_KINEMATICS}",
    "Track": "PID Charge PT Eta Phi D0 DZ ErrorD0 ErrorDZ",
}


def pythia_card(lines: list[str], events: int, seed: int) -> str:
    common = ["Print:quiet = on", "Init:showProcesses = off"]
    job = [f"Main:numberOfEvents = {events}", "Random:setSeed = on", f"Random:seed = {seed}"]
    return "\n".join([*common, *lines, *job, ""])


def beams(energy: float) -> str:
    return f"Beams:eCM = {1000 * energy:g}"


def shower_variations(piece: Slice) -> tuple[str, ...]:
    """The names of the shower's variation weights, which only Pythia's default shower has."""
    default_shower = value_of(piece.pythia, "PartonShowers:model") in (None, "1")
    return tuple(SHOWER_VARIATIONS) if piece.is_for_analysis and default_shower else ()


def event_settings(piece: Slice, matching: Sequence[str] = ()) -> list[str]:
    process = PROCESSES[piece.process]
    lines = [beams(piece.energy), *process.settings, f"Vcb:leptonPt = {piece.lepton_pt}"]
    if shower_variations(piece):
        lines += _VARIED_SHOWER
    if piece.enrich:
        lines += [f"Vcb:enrich = {piece.enrich}", f"Vcb:generosity = {process.generosity}"]
        lines += _ENRICHED_SHOWER
    if process.leptonic_w is not None:
        lines += w_channels(piece.w_decay, process.leptonic_w)
    if piece.mass is not None:
        lines += hplus_decays(piece.mass)
    if not is_complete(piece):
        lines.append("Vcb:pruneRecord = on")
    lines += [*matching, *piece.pythia]
    if piece.lhe or piece.resonances:
        return [*lines, "Beams:frameType = 4", f"Beams:LHEF = {LHE_FILE}"]
    return [*lines, *_pt_range(piece)]


def cross_section_settings(piece: Slice) -> tuple[list[str], list[str]]:
    """The hard process alone: the slice's, and the whole at 13 TeV that a total corrects."""
    process = PROCESSES[piece.process]
    quick = ["PartonLevel:all = off", "ProcessLevel:resonanceDecays = off", "Check:event = off"]
    return (
        [beams(piece.energy), *process.settings, *piece.pythia, *_pt_range(piece), *quick],
        [beams(ENERGIES[0]), *(process.reference or process.settings), *piece.pythia, *quick],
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
    branches = _LEAVES | _ANALYSIS_LEAVES if piece.is_for_analysis else _LEAVES
    if piece.process == "b_mesons":
        branches = _B_MESON_LEAVES
    sizes = [f"{branch}_size" for branch in branches]
    return sizes + [f"{branch}.{leaf}" for branch in branches for leaf in branches[branch].split()]


def before_card(piece: Slice) -> str:
    # No module may have a setting of the same name: Tcl would assign to the global instead.
    values = {
        "VcbPileUp": piece.pile_up,
        "VcbLargeGenJets": int(piece.is_for_analysis or piece.full),
        "VcbLargeRMinPt": LARGE_R_MIN_PT,
    }
    return "".join(f"set {name} {value}\n" for name, value in values.items())


def after_card(piece: Slice) -> str:
    # A card without this module has no such namespace; the driver refuses pile-up for it.
    return (
        f"catch {{set PileUpMerger::MeanPileUp {piece.pile_up}}}\n"
        f"catch {{set PileUpMerger::PileUpFile {PILE_UP_FILE}}}\n"
    )
