"""CMS NanoAOD, simulated or real, with its stored scores and any custom bc score."""

import posixpath
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.nanoaod import (
    JET_TAGGERS,
    TIGHT_CONDITIONS,
    JetScoreBranches,
    NanoAODSettings,
)
from vcb_coffea.config.selection import ElectronCuts, MuonCuts
from vcb_coffea.errors import InputError
from vcb_coffea.events.building.assemble import assemble, stored_scores
from vcb_coffea.events.building.decays import BOTTOM, CHARM
from vcb_coffea.events.building.objects import Objects
from vcb_coffea.events.building.raw import GeneratorRecord, RawEvents
from vcb_coffea.events.origin import Lack, NanoFile
from vcb_coffea.events.schema import EVENT_NUMBERS
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.lists import Lists
from vcb_coffea.sources.base import Chunk, TagJob, open_root, reading
from vcb_coffea.sources.branches import Branches, branch_names, ratio
from vcb_coffea.sources.nanoaod_cuts import accepted, identified
from vcb_coffea.sources.nanoaod_weights import generated, variations

TREE = "Events"

_ISOLATION = {"Muon": "Muon_pfRelIso04_all", "Electron": "Electron_pfRelIso03_all"}
_RECORD = [f"GenPart_{n}" for n in ("pdgId", "genPartIdxMother", "statusFlags", "pt", "eta", "phi")]
_TRUTH = ("genWeight", "Jet_hadronFlavour", *_RECORD)
_IS_PROMPT = 1
NOT_RUN = (-1.0, -10.0)
"""What CMS stores as a score where its tagger did not run."""
_LARGE_R_MIN_PT = 170.0
# Large-R taggers skip soft jets, which may be all that a small file has.
_FEWEST_LARGE_JETS = 50


def recognises(tree: Any) -> bool:
    """Either will do, so that a skim without the other is told what it lacks."""
    return not {"luminosityBlock", "Jet_pt"}.isdisjoint(branch_names(tree))


def describe(file: Any, url: str, file_id: int) -> NanoFile:
    tree = file[TREE]
    names = branch_names(tree)
    return NanoFile(
        name=posixpath.basename(url),
        file_id=file_id,
        entries=tree.num_entries,
        generated=generated(file["Runs"], tree) if "Runs" in file else None,
        identification=tuple(name for name, _ in TIGHT_CONDITIONS.values() if name in names),
    )


def tag_chunk(chunk: Chunk, job: TagJob) -> TaggedChunk:
    settings = job.nanoaod
    with open_root(chunk.url) as file:
        with reading(chunk.url):
            stored = Branches(file[TREE], chunk)
        stored.require(["Jet_pt"])
        tagger, scores = jet_tagger(stored, settings)
        tagged = assemble(
            _raw_events(stored, job, scores),
            job.selection,
            job.margins,
            stored_scores,
            chunk.file_id,
            job.keep,
        )
    large_r = f" and {' + '.join(settings.bc_scores)}" if settings.bc_scores else ""
    return replace(tagged, stored_scores=tagger + large_r)


def _raw_events(stored: Branches, job: TagJob, scores: JetScoreBranches) -> RawEvents:
    settings, cuts = job.nanoaod, job.selection
    # Real data has none of these.
    is_simulated = any(branch in stored for branch in _TRUTH)
    stored.require(["genWeight"] if is_simulated else EVENT_NUMBERS)
    jets = stored.objects("Jet").with_columns(**jet_scores(stored, scores))
    has_flavours = "Jet_hadronFlavour" in stored
    flavour = stored.beside("Jet_pt", "Jet_hadronFlavour") if has_flavours else 0 * jets.index
    problem = "Jet_hadronFlavour is not 0, 4 or 5"
    stored.place.require(np.isin(flavour, (0, CHARM, BOTTOM)), jets.event, problem)
    large_jets = _large_jets(stored, settings)
    lacks: dict[Lack, bool] = {
        "jet_flavours": is_simulated and not has_flavours,
        "large_r_jets": large_jets is None,
    }
    return RawEvents(
        place=stored.place,
        weight=stored["genWeight"].values if is_simulated else np.ones(len(stored)),
        variations=variations(stored),
        accepted=accepted(stored, settings.require or (), None if is_simulated else job.lumi_mask),
        numbers={name: stored[name].values for name in EVENT_NUMBERS if name in stored},
        met=_missing_pt(stored, settings.met),
        muons=_leptons(stored, "Muon", settings.muon_id, cuts.muon),
        electrons=_leptons(stored, "Electron", settings.electron_id, cuts.electron),
        jets=identified(
            stored, jets.with_columns(flavour=flavour, hadron_flavour=flavour), settings.jet_id
        ),
        large_jets=Objects.none("msd") if large_jets is None else large_jets,
        large_r_min_pt=_LARGE_R_MIN_PT,
        is_simulated=is_simulated,
        record=_record(stored) if all(branch in stored for branch in _RECORD) else None,
        generator_jets=_generator_jets(stored, "GenJet"),
        generator_large_jets=_generator_jets(stored, "GenJetAK8"),
        lacks=tuple(name for name, lacking in lacks.items() if lacking),
        branches=stored.unchecked,
        channels=("boosted", "resolved") if settings.bc_scores else ("resolved",),
    )


def _missing_pt(stored: Branches, collection: str | None) -> dict[str, NDArray[Any]] | None:
    if f"{collection}_pt" in stored:
        return {name: stored[f"{collection}_{name}"].values for name in ("pt", "phi")}
    others = [name for name in stored.unchecked.names if name.endswith("MET_pt")]
    if collection is None or (collection == NanoAODSettings().met and not others):
        return None
    raise InputError(
        f"{stored.place.url}: lacks the branch {collection}_pt; name its missing pT in "
        "nanoaod.met, or set that to null"
    )


def _generator_jets(stored: Branches, collection: str) -> Objects | None:
    if not all(f"{collection}_{name}" in stored for name in ("pt", "eta", "phi")):
        return None
    jets = stored.objects(collection, has_mass=False)
    return jets.with_columns(msd=np.zeros(len(jets)))


def _leptons(
    stored: Branches, collection: str, condition: str | None, cuts: MuonCuts | ElectronCuts
) -> Objects:
    isolation = _ISOLATION[collection]
    if cuts.max_isolation is not None and isolation not in stored:
        raise InputError(
            f"{stored.place.url}: lacks the branch {isolation}; to do without it, set "
            f"selection.{collection.lower()}.max_isolation to null"
        )
    more = stored.present(isolation=isolation, charge=f"{collection}_charge")
    return identified(stored, stored.objects(collection, False, **more), condition)


def jet_tagger(stored: Branches, settings: NanoAODSettings) -> tuple[str, JetScoreBranches]:
    """The name and branches of the small-R tagger: the chosen one, or the newest in the file."""
    chosen = settings.jet_scores
    if isinstance(chosen, JetScoreBranches):
        return chosen.b, chosen
    for name in [chosen] if chosen else JET_TAGGERS:
        if JET_TAGGERS[name].b in stored:
            return name, JET_TAGGERS[name]
    raise InputError(
        f"{stored.place.url}: has no scores of {chosen or ' or '.join(JET_TAGGERS)}; name its "
        "branches in nanoaod.jet_scores"
    )


def jet_scores(stored: Branches, names: JetScoreBranches) -> dict[str, NDArray[np.float64]]:
    """`JET_SCORES`. A jet on which the tagger did not run counts as light."""

    def score(name: str) -> NDArray[np.float64]:
        stored.require_tagger_ran(name, "nanoaod.jet_scores")
        return stored.score("Jet_pt", name, NOT_RUN)

    b = score(names.b)
    if names.c and names.c in stored:
        c = score(names.c)
    elif names.c_vs_l and names.c_vs_l in stored:
        c = (1 - b) * score(names.c_vs_l)
    else:
        # The least precise way, for skims that kept no other. At exactly 1, c has all b leaves.
        if not (names.c_vs_b and names.c_vs_b in stored):
            wanted = " or ".join(filter(None, (names.c, names.c_vs_l, names.c_vs_b)))
            raise InputError(f"{stored.place.url}: lacks the branch {wanted}")
        share = score(names.c_vs_b)
        c = np.minimum(np.divide(b * share, 1 - share, out=1 - b, where=share != 1), 1)
    return {"prob_b": b, "prob_c": c, "prob_l": np.maximum(1 - b - c, 0)}


def _large_jets(stored: Branches, settings: NanoAODSettings) -> Objects | None:
    needed = (f"FatJet_{name}" for name in ("pt", "eta", "phi", "mass", "msoftdrop"))
    if not settings.bc_scores and not all(branch in stored for branch in needed):
        return None
    jets = stored.objects("FatJet", msd="FatJet_msoftdrop")
    if not settings.bc_scores:
        return jets
    for name in settings.bc_scores + settings.background_scores:
        stored.require_tagger_ran(name, "nanoaod.bc_scores", _FEWEST_LARGE_JETS)
    bc, others = (
        [stored.score("FatJet_pt", name, NOT_RUN) for name in names]
        for names in (settings.bc_scores, settings.background_scores)
    )
    return jets.with_columns(d_bc=ratio(np.sum(bc, axis=0), others))


def _record(stored: Branches) -> GeneratorRecord:
    """NanoAOD links to mothers. Sorted by mother, each particle's daughters form a range."""
    record = stored[_RECORD[0]]
    pid, mother, flags, pt, eta, phi = (stored.beside(_RECORD[0], name) for name in _RECORD)
    event = record.places()[0]
    stored.place.require(mother < record.counts[event], event, f"{_RECORD[1]} is past the record")
    start = record.starts[event]
    # Twice the mother's row plus one, or twice the event's first row for those with no mother.
    key = np.where(mother < 0, 2 * start, 2 * (start + mother) + 1)
    order = np.argsort(key, kind="stable")
    first, after = (np.searchsorted(key[order], 2 * order + 1, side) for side in ("left", "right"))
    moved_to = np.argsort(order) - start
    # Some generators record the virtual W of a tau or hadron decay.
    counts = ((flags & _IS_PROMPT) != 0) | (np.abs(pid) > 100)
    leaves = {
        "pid": np.where(counts, pid, 0)[order],
        "first_daughter": np.where(after > first, first - start, -1),
        "last_daughter": np.where(after > first, after - 1 - start, -1),
        "mother": np.where(mother < 0, -1, moved_to[start + np.maximum(mother, 0)])[order],
        "pt": pt[order],
        "eta": eta[order],
        "phi": phi[order],
    }
    return GeneratorRecord(lambda leaf: Lists(*record[:2], leaves[leaf]), has_hadrons=True)
