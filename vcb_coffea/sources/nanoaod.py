"""CMS NanoAOD v15, simulated or real, with UParT's scores and any custom bc score."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.nanoaod import NanoAODSettings
from vcb_coffea.errors import InputError
from vcb_coffea.events.tagged import CHANNELS, TaggedChunk
from vcb_coffea.sources.base import Chunk, TagJob, open_root, reading
from vcb_coffea.sources.delphes.leaves import Lists
from vcb_coffea.sources.delphes.objects import LARGE_R, SMALL_R
from vcb_coffea.sources.delphes.select import select
from vcb_coffea.sources.scored import Columns, lists_of, ratio, read_branches, tagged_chunk

TREE = "Events"

_KINEMATICS = {"PT": "pt", "Eta": "eta", "Phi": "phi"}
_RENAMED = {
    "MET.PT": "PuppiMET_pt",
    "MET.Phi": "PuppiMET_phi",
    f"{LARGE_R}.SoftDropMass": "FatJet_msoftdrop",
    **{
        f"{ours}.{leaf}": f"{theirs}_{name}"
        for ours, theirs in ((SMALL_R, "Jet"), (LARGE_R, "FatJet"))
        for leaf, name in (_KINEMATICS | {"Mass": "mass"}).items()
    },
}
_ISOLATION = {"Muon": "pfRelIso04_all", "Electron": "pfRelIso03_all"}
_B, _C_VERSUS_B = "Jet_btagUParTAK4B", "Jet_btagUParTAK4CvB"
_RECORD = [f"GenPart_{name}" for name in ("pdgId", "genPartIdxMother", "statusFlags", "eta", "phi")]
_TRUTH = ("genWeight", "Jet_hadronFlavour", *_RECORD)
_IS_PROMPT = 1


def recognises(tree: Any) -> bool:
    return {"luminosityBlock", "Jet_pt"} <= set(tree.keys())


def tag_chunk(chunk: Chunk, job: TagJob) -> TaggedChunk:
    settings = job.nanoaod
    leptons = _lepton_branches(settings)
    scores = settings.bc_scores + settings.background_scores if settings.bc_scores else ()
    wanted = [*_RENAMED.values(), _B, _C_VERSUS_B, *scores]
    wanted += [branch for leaves in leptons.values() for branch in leaves.values()]
    with open_root(chunk.url) as file:
        with reading(chunk.url):
            tree = file[TREE]
        if _B not in tree:
            raise InputError(f"{chunk.url}: has no UParT scores ({_B}); use NanoAOD v15")
        # Real data has none of these. A simulated file that lacks some is an error.
        simulated = any(branch in tree for branch in _TRUTH)
        stored = read_branches(tree, [*wanted, *(_TRUTH if simulated else ())], chunk)

    lists = {name: stored[branch] for name, branch in _RENAMED.items()}
    for collection, leaves in leptons.items():
        lists |= _identified(collection, {leaf: stored[name] for leaf, name in leaves.items()})
    lists |= _small_r_scores(stored[_B], stored[_C_VERSUS_B])
    lists |= _truth(stored) if simulated else _no_truth(stored)
    description = "UParT"
    if scores:
        lists[f"{LARGE_R}.d_bc"] = _d_bc(stored, settings)
        description += f" and {' + '.join(settings.bc_scores)}"
    columns = Columns(chunk, lists)
    channels = CHANNELS if scores else ("resolved",)
    selected = select(columns, job.selection)
    return tagged_chunk(columns, selected, job.selection, chunk.file_id, channels, description)


def _lepton_branches(settings: NanoAODSettings) -> dict[str, dict[str, str]]:
    found = {}
    for collection, flag in (("Muon", settings.muon_id), ("Electron", settings.electron_id)):
        names = _KINEMATICS | {"IsolationVar": _ISOLATION[collection]}
        found[collection] = {leaf: f"{collection}_{name}" for leaf, name in names.items()}
        if flag:
            found[collection]["Identified"] = flag
    return found


def _identified(collection: str, leaves: dict[str, Lists]) -> dict[str, Lists]:
    if flag := leaves.pop("Identified", None):
        chosen = flag.values != 0
        event = np.repeat(np.arange(len(flag.counts)), flag.counts)
        counts = np.bincount(event[chosen], minlength=len(flag.counts))
        leaves = {leaf: lists_of(counts, lists.values[chosen]) for leaf, lists in leaves.items()}
    return {f"{collection}.{leaf}": lists for leaf, lists in leaves.items()}


def _small_r_scores(b_score: Lists, c_versus_b: Lists) -> dict[str, Lists]:
    # A jet on which UParT did not run has -1 for both, and counts as light.
    b, share = (np.maximum(lists.values.astype(float), 0) for lists in (b_score, c_versus_b))
    # The ratio is stored with few digits. At exactly 1, c has all that b leaves.
    c = np.minimum(np.divide(b * share, 1 - share, out=1 - b, where=share != 1), 1)
    scores = {"prob_b": b, "prob_c": c, "prob_l": np.maximum(1 - b - c, 0)}
    return {f"{SMALL_R}.{name}": b_score._replace(values=value) for name, value in scores.items()}


def _d_bc(stored: dict[str, Lists], settings: NanoAODSettings) -> Lists:
    def scores(branches: tuple[str, ...]) -> list[NDArray[Any]]:
        return [np.maximum(stored[branch].values, 0) for branch in branches]

    bc = np.array(scores(settings.bc_scores), dtype=np.float64).sum(axis=0)
    return stored["FatJet_pt"]._replace(values=ratio(bc, scores(settings.background_scores)))


def _truth(stored: dict[str, Lists]) -> dict[str, Lists]:
    """NanoAOD links to mothers. Sorted by mother, daughters form the ranges that Delphes has."""
    record = stored["GenPart_pdgId"]
    start = np.repeat(record.starts, record.counts)
    mother = stored["GenPart_genPartIdxMother"].values
    # Twice the mother's row plus one, or twice the event's first row for those with no mother.
    key = np.where(mother < 0, 2 * start, 2 * (start + mother) + 1)
    order = np.argsort(key, kind="stable")
    first, after = (np.searchsorted(key[order], 2 * order + 1, side) for side in ("left", "right"))
    # Some generators record the virtual W of a tau or hadron decay.
    prompt = (stored["GenPart_statusFlags"].values & _IS_PROMPT) != 0
    leaves = {
        "PID": np.where(prompt, record.values, 0)[order].astype(np.int32),
        "D1": np.where(after > first, first - start, -1).astype(np.int32),
        "D2": np.where(after > first, after - 1 - start, -1).astype(np.int32),
        "Eta": stored["GenPart_eta"].values[order],
        "Phi": stored["GenPart_phi"].values[order],
    }
    return {
        "Event.Weight": stored["genWeight"],
        f"{SMALL_R}.Flavor": stored["Jet_hadronFlavour"],
        **{f"Particle.{leaf}": record._replace(values=values) for leaf, values in leaves.items()},
    }


def _no_truth(stored: dict[str, Lists]) -> dict[str, Lists]:
    events, jets = stored["PuppiMET_pt"], stored["Jet_pt"]
    none = lists_of(np.zeros_like(events.counts), np.zeros(0, np.int32))
    return {
        "Event.Weight": events._replace(values=np.ones(len(events.values))),
        f"{SMALL_R}.Flavor": jets._replace(values=np.zeros(len(jets.values), np.int32)),
        **{f"Particle.{leaf}": none for leaf in ("PID", "D1", "D2", "Eta", "Phi")},
    }
