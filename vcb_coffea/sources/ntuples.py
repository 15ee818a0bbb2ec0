"""The flat ntuples of the paper's authors, boosted or resolved, with their stored scores."""

from dataclasses import replace
from typing import Any

import numpy as np

from vcb_coffea.config.selection import Selection
from vcb_coffea.errors import ConfigError
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.sources.base import Chunk, TagJob, open_root, reading
from vcb_coffea.sources.delphes.leaves import Lists
from vcb_coffea.sources.delphes.objects import LARGE_R, SMALL_R
from vcb_coffea.sources.delphes.record import TOP, W
from vcb_coffea.sources.delphes.select import select
from vcb_coffea.sources.scored import Columns, lists_of, ratio, read_branches, tagged_chunk
from vcb_coffea.tagging.inputs import flat_indices

TREE = "tree"
STORED_SCORES = "Sophon and SophonAK4 as run by the authors' analyzers"

_RENAMED = {
    "MET.PT": "met_pt",
    "MET.Phi": "met_phi",
    "Particle.PID": "genpart_pid",
    "Particle.Eta": "genpart_eta",
    "Particle.Phi": "genpart_phi",
    f"{SMALL_R}.PT": "jet_pt",
    f"{SMALL_R}.Eta": "jet_eta",
    f"{SMALL_R}.Phi": "jet_phi",
    f"{SMALL_R}.Energy": "jet_energy",
    f"{SMALL_R}.Flavor": "jet_flavor",
    **{f"{SMALL_R}.prob_{kind}": f"jet_sophonAK4_prob{kind.upper()}" for kind in "bcl"},
}
_LEPTON = {"PT": "lep_pt", "Eta": "lep_eta", "Phi": "lep_phi", "IsolationVar": "lep_iso"}
_LARGE_R = {
    "PT": "fj_pt",
    "Eta": "fj_eta",
    "Phi": "fj_phi",
    "Mass": "fj_mass",
    "SoftDropMass": "fj_sdmass",
}
_D_BC = [f"fj_sophon_prob{name}" for name in ("Xbc", "Xbq", "Xcs", "Xbqq", "QCD")]
_RESOLVED = ("pass_fj_selection", "n_el", "n_mu")
_JET_PT_AT_PRODUCTION = 20.0


def recognises(tree: Any) -> bool:
    names = set(tree.keys())
    return "jet_sophonAK4_probB" in names and bool(names & {_D_BC[0], _RESOLVED[0]})


def tag_chunk(chunk: Chunk, job: TagJob) -> TaggedChunk:
    with open_root(chunk.url) as file:
        with reading(chunk.url):
            tree = file[TREE]
        boosted = _D_BC[0] in tree
        _check_selection(job.selection, boosted, chunk.url)
        own = [*_LARGE_R.values(), *_D_BC] if boosted else _RESOLVED
        stored = read_branches(
            tree, [*_RENAMED.values(), *_LEPTON.values(), "lep_pid", *own], chunk
        )
    columns = Columns(chunk, _as_delphes(stored, boosted))
    selected = select(columns, job.selection)
    if not boosted:
        # The two counts are swapped and incomplete, but their sum tells one lepton from more.
        n_leptons = stored["n_el"].values + stored["n_mu"].values
        selected = replace(
            selected,
            n_leptons=n_leptons,
            one_lepton_four_jets=selected.one_lepton_four_jets & (n_leptons == 1),
            has_w_candidate=stored["pass_fj_selection"].values,
        )
    channels = ("boosted" if boosted else "resolved",)
    return tagged_chunk(columns, selected, job.selection, chunk.file_id, channels, STORED_SCORES)


def _check_selection(ours: Selection, boosted: bool, url: str) -> None:
    """The ntuples cannot give back what their analyzer dropped."""
    theirs = Selection()
    possible = {
        "muon": ours.muon == theirs.muon,
        "electron": ours.electron == theirs.electron,
    }
    if boosted:
        cuts, made = ours.w_candidate, theirs.w_candidate
        possible |= {
            "w_candidate.min_pt": cuts.min_pt >= made.min_pt,
            "w_candidate.max_abs_eta": cuts.max_abs_eta <= made.max_abs_eta,
            "w_candidate.min_lepton_dr": cuts.min_lepton_dr >= made.min_lepton_dr,
        }
    else:
        possible |= {
            "jet.min_pt": ours.jet.min_pt >= _JET_PT_AT_PRODUCTION,
            "jet.max_abs_eta": ours.jet.max_abs_eta <= theirs.jet.max_abs_eta,
            "jet.min_lepton_dr": ours.jet.min_lepton_dr >= theirs.jet.min_lepton_dr,
            "resolved_min_jets": ours.resolved_min_jets >= theirs.resolved_min_jets,
        }
    if impossible := [name for name, allowed in possible.items() if not allowed]:
        raise ConfigError(
            f"{url}: selection.{impossible[0]} needs events or objects that the ntuples lack. "
            "Their lepton cuts are fixed, and their jet cuts can only be tightened."
        )


def _as_delphes(stored: dict[str, Lists], boosted: bool) -> dict[str, Lists]:
    lists = {name: stored[branch] for name, branch in _RENAMED.items()}
    species = stored["lep_pid"]
    lists["Event.Weight"] = species._replace(values=np.ones(len(species.values)))
    is_muon = np.abs(species.values) == 13
    for collection, chosen in (("Muon", is_muon), ("Electron", ~is_muon)):
        for leaf, branch in _LEPTON.items():
            lists[f"{collection}.{leaf}"] = lists_of(chosen, stored[branch].values[chosen])

    none = lists_of(np.zeros_like(species.counts), np.zeros(0))
    lists |= {f"{LARGE_R}.{leaf}": stored.get(branch, none) for leaf, branch in _LARGE_R.items()}
    if boosted:
        bc, *others = (stored[branch].values for branch in _D_BC)
        lists[f"{LARGE_R}.d_bc"] = stored[_D_BC[0]]._replace(values=ratio(bc, others))
    pt, eta, energy = (
        stored[f"jet_{name}"].values.astype(float) for name in ("pt", "eta", "energy")
    )
    mass = np.sqrt(np.maximum(energy**2 - (pt * np.cosh(eta)) ** 2, 0))
    lists[f"{SMALL_R}.Mass"] = stored["jet_pt"]._replace(values=mass)

    # Each top and each W is followed by its two daughters.
    record = stored["genpart_pid"]
    position = flat_indices(np.zeros_like(record.counts), record.counts)
    decays = np.isin(np.abs(record.values), (TOP, W))
    for leaf, step in (("D1", 1), ("D2", 2)):
        daughter = np.where(decays, position + step, -1).astype(np.int32)
        lists[f"Particle.{leaf}"] = record._replace(values=daughter)
    return lists
