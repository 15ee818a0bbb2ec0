"""Writes two tiny NanoAOD files, one of simulation and one of data, for make.sh to tag."""

import awkward as ak
import numpy as np
import uproot

EVENTS = 3
# Mother, pdgId and φ: ttbar with one leptonic W, and one that decays to bc.
RECORD = [
    (-1, 21, 0.0), (0, 6, 0.0), (0, -6, 0.0), (1, 24, 3.0), (2, -24, 0.0), (2, -5, -1.0),
    (1, 5, 1.0), (4, 13, 0.0), (4, -14, 0.0), (3, 4, 2.9), (3, -5, -3.1),
]  # fmt: skip
MOTHER, PID, PHI = zip(*RECORD, strict=True)
MEASURED = {
    "Muon_pt": [50.0], "Muon_eta": [0.0], "Muon_phi": [0.0], "Muon_pfRelIso04_all": [0.01],
    "Electron_pt": [9.0], "Electron_eta": [0.0], "Electron_phi": [0.0],
    "Electron_pfRelIso03_all": [0.5],
    "Jet_pt": [90.0, 80.0, 70.0, 60.0], "Jet_eta": [0.0] * 4, "Jet_phi": [3.0, 2.0, 1.0, -1.0],
    "Jet_mass": [5.0] * 4, "Jet_btagUParTAK4B": [0.6, 0.1, 0.9, 0.0],
    "Jet_btagUParTAK4CvB": [0.25, 0.8, 0.1, 1.0],
    "FatJet_pt": [300.0], "FatJet_eta": [0.0], "FatJet_phi": [3.0], "FatJet_mass": [90.0],
    "FatJet_msoftdrop": [80.0], "PuppiMET_phi": 0.5, "run": 1, "luminosityBlock": 1,
}  # fmt: skip
TRUTH = {
    "genWeight": 3.0, "Jet_hadronFlavour": [5, 4, 5, 5], "GenPart_genPartIdxMother": MOTHER,
    "GenPart_pdgId": PID, "GenPart_phi": PHI, "GenPart_pt": [50.0] * len(PID),
    "GenPart_eta": [0.0] * len(PID), "GenPart_statusFlags": [1] * len(PID),
    "PSWeight": [1.1, 1.2, 0.9, 0.8],
}  # fmt: skip

for name, values in (("nano_simulated", MEASURED | TRUTH), ("nano_data", MEASURED)):
    branches = {
        key: ak.Array([list(value) if isinstance(value, tuple) else value] * EVENTS)
        for key, value in values.items()
    }
    branches["event"] = ak.Array(np.arange(EVENTS) + 7)
    branches["PuppiMET_pt"] = ak.Array(np.arange(EVENTS) + 30.0)
    with uproot.recreate(f"{name}.root") as file:
        file.mktree("Events", {key: array.type.content for key, array in branches.items()})
        file["Events"].extend(branches)
