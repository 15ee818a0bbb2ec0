"""The scores that CMS stores in NanoAOD: a small-R tagger's, and GloParT's."""

from collections.abc import Iterator

import numpy as np

from vcb_coffea.config.nanoaod import JetScoreBranches, NanoAODSettings
from vcb_coffea.errors import InputError
from vcb_coffea.evaluation.scored import MAX_ABS_ETA, MIN_PT, Columns
from vcb_coffea.sources import nanoaod
from vcb_coffea.sources.base import open_root, reading
from vcb_coffea.sources.branches import Branches, ratio
from vcb_coffea.sources.detect import RootFile
from vcb_coffea.training import labels
from vcb_coffea.training.generator import RESONANCES, Directions, Record

# What follows a tagger's prefix, as B does, in the branch of each ratio that a file may have.
_RATIOS = {
    "c_vs_b": "CvB",
    "c_vs_l": "CvL",
    "s_vs_udg": "SvUDG",
    "uds_vs_g": "QvG",
    "tau_vs_jet": "TauVJet",
}
_TOP = ("TopbWqq", "TopbWq", "TopbWev", "TopbWmv", "TopbWtauhv")
_GLOPART = {
    name: f"FatJet_globalParT3_{name}" for name in ("QCD", "Xbb", "Xcc", "XWW4q", "XWW3q", *_TOP)
}


def stored_jets(file: RootFile) -> Iterator[tuple[str, str, Columns]]:
    """Blocks of jets, each after its kind and its tagger's name."""
    with open_root(file.url) as opened:
        for chunk in file.chunks(0, file.entries):
            with reading(file.url):
                stored = Branches(opened[nanoaod.TREE], chunk)
            if "GenPart_pdgId" not in stored:
                raise InputError(f"{file.url}: has no truth; evaluation needs simulated NanoAOD")
            tagger, branches = nanoaod.jet_tagger(stored, NanoAODSettings())
            record = _record(stored)
            yield "small_r", tagger, _usable(_small_r(stored, branches, record))
            if all(branch in stored for branch in _GLOPART.values()):
                yield "large_r", "GloParT", _usable(_large_r(stored, record))


def _record(stored: Branches) -> Record:
    leaves = {"pid": "pdgId", "status": "status", "mother": "genPartIdxMother"}
    more = {name: f"GenPart_{leaf}" for name, leaf in leaves.items()}
    found = stored.objects("GenPart", has_mass=False, **more)
    mother, first_row = found.more["mother"], np.arange(len(found)) - found.index
    return Record(
        event=found.event,
        pid=found.more["pid"],
        status=found.more["status"],
        mother=np.where(mother >= 0, first_row + mother, -1),
        daughter=np.full(len(found), -1),
        pt=found.pt,
        eta=found.eta,
        phi=found.phi,
    )


def _small_r(stored: Branches, branches: JetScoreBranches, record: Record) -> Columns:
    jets = stored.objects("Jet", False, hadron="Jet_hadronFlavour", parton="Jet_partonFlavour")
    scores = nanoaod.jet_scores(stored, branches)
    for name, suffix in _RATIOS.items():
        if (branch := branches.b.removesuffix("B") + suffix) in stored:
            scores[name] = stored.score("Jet_pt", branch, nanoaod.NOT_RUN)
    hadron, parton = jets.more["hadron"], np.abs(jets.more["parton"])
    flavour = np.where(hadron > 0, hadron, np.where(parton <= 3, parton, 0))
    return scores | {
        "b_vs_all": scores["prob_b"],
        "label": labels.flavour_labels(Directions(jets.event, jets.eta, jets.phi), record, flavour),
        "pt": jets.pt,
        "eta": jets.eta,
        "tagged": stored[branches.b].values >= 0,
    }


def _large_r(stored: Branches, record: Record) -> Columns:
    jets = stored.objects("FatJet", has_mass=False, msd="FatJet_msoftdrop")
    score = {n: stored.score("FatJet_pt", b, nanoaod.NOT_RUN) for n, b in _GLOPART.items()}
    return {
        "t_hvv": ratio(score["XWW4q"] + score["XWW3q"], (score[n] for n in ("QCD", *_TOP))),
        "bb_vs_qcd": ratio(score["Xbb"], [score["QCD"]]),
        "cc_vs_qcd": ratio(score["Xcc"], [score["QCD"]]),
        "label": labels.prong_labels(Directions(jets.event, jets.eta, jets.phi), record),
        "multijet": ~record.contains(jets.event, *RESONANCES),
        "pt": jets.pt,
        "eta": jets.eta,
        "msd": jets.more["msd"],
        "tagged": stored[_GLOPART["QCD"]].values >= 0,
    }


def _usable(columns: Columns) -> Columns:
    """Central jets on which the tagger ran."""
    chosen = columns.pop("tagged") & (columns["pt"] > MIN_PT)
    chosen &= np.abs(columns["eta"]) < MAX_ABS_ETA
    return {name: values[chosen] for name, values in columns.items()}
