"""The flat ntuples of the paper's authors, boosted or resolved, with their stored scores."""

from dataclasses import replace
from typing import Any

import numpy as np

from vcb_coffea.config.selection import Selection
from vcb_coffea.errors import ConfigError
from vcb_coffea.events.building.assemble import assemble, stored_scores
from vcb_coffea.events.building.decays import BOSONS, BOTTOM, CHARM, TOP
from vcb_coffea.events.building.objects import Objects
from vcb_coffea.events.building.raw import GeneratorRecord, RawEvents
from vcb_coffea.events.schema import MUON
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.lists import Lists
from vcb_coffea.sources.base import Chunk, TagJob, open_root, reading
from vcb_coffea.sources.branches import Branches, branch_names, ratio

TREE = "tree"
STORED_SCORES = "Sophon and SophonAK4 as run by the authors' analyzers"

_D_BC = [f"fj_sophon_prob{name}" for name in ("Xbc", "Xbq", "Xcs", "Xbqq", "QCD")]
_JET_PT_STORED = 15.0
_JET_PT_AT_PRODUCTION = 20.0


def recognises(tree: Any) -> bool:
    names = branch_names(tree).keys()
    return "jet_sophonAK4_probB" in names and bool(names & {_D_BC[0], "pass_fj_selection"})


def tag_chunk(chunk: Chunk, job: TagJob) -> TaggedChunk:
    with open_root(chunk.url) as file:
        with reading(chunk.url):
            stored = Branches(file[TREE], chunk)
        boosted = _D_BC[0] in stored
        _check_selection(job.selection, boosted, chunk.url)
        raw = (_boosted if boosted else _resolved)(_common(stored), stored)
        margins = job.margins.holding(job.selection)
        jet_pt = max(margins.jet_pt, _JET_PT_STORED if boosted else _JET_PT_AT_PRODUCTION)
        margins = margins.model_copy(update={"jet_pt": jet_pt})
        # One list serves both kinds, and only the boosted one has large-R jets.
        keep = [name for name in job.keep if boosted or not name.startswith("fj_")]
        tagged = assemble(raw, job.selection, margins, stored_scores, chunk.file_id, keep)
    return replace(tagged, stored_scores=STORED_SCORES)


def _check_selection(ours: Selection, boosted: bool, url: str) -> None:
    """The ntuples cannot give back what their analyzer dropped."""
    theirs = Selection()
    possible = {
        "muon": ours.muon == theirs.muon,
        "electron": ours.electron == theirs.electron,
        "n_leptons": ours.n_leptons == theirs.n_leptons,
    }
    if boosted:
        cuts, made = ours.w_candidate, theirs.w_candidate
        possible |= {
            "jet.min_pt": ours.jet.min_pt >= _JET_PT_STORED,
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


def _common(stored: Branches) -> RawEvents:
    leptons = stored.objects(
        "lep", False, isolation="lep_iso", **stored.present(charge="lep_charge")
    )
    is_muon = np.abs(stored.beside("lep_pt", "lep_pid")) == MUON
    jets = stored.objects("jet", has_mass=False, energy="jet_energy", flavour="jet_flavor")
    squared = jets.more["energy"].astype(float) ** 2 - (jets.pt * np.cosh(jets.eta)) ** 2
    flavour = np.abs(jets.more["flavour"])
    jets = replace(jets, mass=np.sqrt(np.maximum(squared, 0))).with_columns(
        flavour=np.where(np.isin(flavour, (BOTTOM, CHARM)), flavour, 0),
        **{f"prob_{n}": stored.score("jet_pt", f"jet_sophonAK4_prob{n.upper()}") for n in "bcl"},
    )
    return RawEvents(
        place=stored.place,
        weight=np.ones(len(stored)),
        met={name: stored[f"met_{name}"].values for name in ("pt", "phi")},
        muons=leptons[is_muon],
        electrons=leptons[~is_muon],
        jets=jets,
        large_jets=Objects.none("msd"),
        record=_record(stored),
        branches=stored.unchecked,
    )


def _boosted(raw: RawEvents, stored: Branches) -> RawEvents:
    bc, *others = (stored.score("fj_pt", branch) for branch in _D_BC)
    return replace(
        raw,
        large_jets=stored.objects("fj", msd="fj_sdmass").with_columns(d_bc=ratio(bc, others)),
        large_r_min_pt=Selection().w_candidate.min_pt,
        channels=("boosted",),
    )


def _resolved(raw: RawEvents, stored: Branches) -> RawEvents:
    return replace(
        raw,
        # The two counts are swapped and incomplete, but their sum tells one lepton from more.
        n_leptons=stored["n_el"].values + stored["n_mu"].values,
        has_fatjet=stored["pass_fj_selection"].values,
        channels=("resolved",),
    )


def _record(stored: Branches) -> GeneratorRecord:
    """Each top and each W is followed by its two daughters."""
    record = stored["genpart_pid"]
    decays, position = np.isin(np.abs(record.values), (TOP, *BOSONS)), record.places()[1]
    leaves = {n: stored.beside("genpart_pid", f"genpart_{n}") for n in ("pid", "pt", "eta", "phi")}
    leaves["first_daughter"] = np.where(decays, position + 1, -1)
    leaves["last_daughter"] = np.where(decays, position + 2, -1)
    return GeneratorRecord(lambda leaf: Lists(*record[:2], leaves[leaf]), has_hadrons=False)
