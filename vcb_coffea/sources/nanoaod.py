"""CMS NanoAOD, simulated or real, with its stored scores and any custom bc score."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.nanoaod import JET_TAGGERS, JetScoreBranches, NanoAODSettings
from vcb_coffea.errors import InputError
from vcb_coffea.events.building.assemble import assemble, stored_scores
from vcb_coffea.events.building.objects import Objects
from vcb_coffea.events.building.raw import GeneratorRecord, RawEvents
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.lists import Lists
from vcb_coffea.sources.base import Chunk, TagJob, open_root, reading
from vcb_coffea.sources.branches import Branches, branch_names, ratio

TREE = "Events"

_ISOLATION = {"Muon": "Muon_pfRelIso04_all", "Electron": "Electron_pfRelIso03_all"}
_RECORD = [f"GenPart_{n}" for n in ("pdgId", "genPartIdxMother", "statusFlags", "pt", "eta", "phi")]
_TRUTH = ("genWeight", "Jet_hadronFlavour", *_RECORD)
_IS_PROMPT = 1
_NOT_RUN = (-1.0, -10.0)
_LARGE_R_MIN_PT = 170.0
# The order of NanoAOD's four standard shower weights. "Up" doubles the scale.
_SHOWER_WEIGHTS = ("isr_up", "fsr_up", "isr_down", "fsr_down")
_WEIGHT_PREFIXES = {"PSWeight": "shower", "LHEScaleWeight": "lhe_scale", "LHEPdfWeight": "lhe_pdf"}


def recognises(tree: Any) -> bool:
    return {"luminosityBlock", "Jet_pt"} <= branch_names(tree).keys()


def tag_chunk(chunk: Chunk, job: TagJob) -> TaggedChunk:
    settings = job.nanoaod
    with open_root(chunk.url) as file:
        with reading(chunk.url):
            stored = Branches(file[TREE], chunk)
        tagger, scores = _jet_tagger(stored, settings)
        tagged = assemble(
            _raw_events(stored, settings, scores),
            job.selection,
            job.margins,
            stored_scores,
            chunk.file_id,
        )
    large_r = f" and {' + '.join(settings.bc_scores)}" if settings.bc_scores else ""
    return replace(tagged, stored_scores=tagger + large_r)


def _raw_events(stored: Branches, settings: NanoAODSettings, scores: JetScoreBranches) -> RawEvents:
    # Real data has none of these. A simulated file that lacks some is an error.
    simulated = any(branch in stored for branch in _TRUTH)
    stored.require(_TRUTH if simulated else ("run", "event"))
    jets = stored.objects("Jet").with_columns(**jet_scores(stored, scores))
    flavour = stored.beside("Jet_pt", "Jet_hadronFlavour") if simulated else 0 * jets.index
    raw = RawEvents(
        place=stored.place,
        weight=stored["genWeight"].values if simulated else np.ones(len(stored)),
        met={name: stored[f"PuppiMET_{name}"].values for name in ("pt", "phi")},
        muons=_leptons(stored, "Muon", settings.muon_id),
        electrons=_leptons(stored, "Electron", settings.electron_id),
        jets=jets.with_columns(flavour=flavour, hadron_flavour=flavour),
        large_jets=_large_jets(stored, settings),
        large_r_min_pt=_LARGE_R_MIN_PT,
        record=_record(stored) if simulated else None,
        channels=("boosted", "resolved") if settings.bc_scores else ("resolved",),
    )
    if not simulated:
        numbers = tuple(stored[name].values for name in ("run", "luminosityBlock", "event"))
        return replace(raw, identity=numbers)
    generator_jets = stored.objects("GenJet") if "GenJet_pt" in stored else None
    return replace(raw, variations=_variations(stored), generator_jets=generator_jets)


def _leptons(stored: Branches, collection: str, flag: str | None) -> Objects:
    leptons = stored.objects(collection, has_mass=False, isolation=_ISOLATION[collection])
    return leptons[stored.beside(f"{collection}_pt", flag) != 0] if flag else leptons


def _jet_tagger(stored: Branches, settings: NanoAODSettings) -> tuple[str, JetScoreBranches]:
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
        return stored.score("Jet_pt", name, _NOT_RUN)

    b = score(names.b)
    if names.c and names.c in stored:
        c = score(names.c)
    elif names.c_vs_l and names.c_vs_l in stored:
        c = (1 - b) * score(names.c_vs_l)
    else:
        # The least precise way, for skims that kept no other. At exactly 1, c has all b leaves.
        share = score(names.c_vs_b or names.c_vs_l or names.c or "")
        c = np.minimum(np.divide(b * share, 1 - share, out=1 - b, where=share != 1), 1)
    return {"prob_b": b, "prob_c": c, "prob_l": np.maximum(1 - b - c, 0)}


def _large_jets(stored: Branches, settings: NanoAODSettings) -> Objects:
    if not settings.bc_scores and "FatJet_pt" not in stored:
        return Objects.none("msd")
    jets = stored.objects("FatJet", msd="FatJet_msoftdrop")
    if not settings.bc_scores:
        return jets
    bc, others = (
        [stored.score("FatJet_pt", name, _NOT_RUN) for name in names]
        for names in (settings.bc_scores, settings.background_scores)
    )
    return jets.with_columns(d_bc=ratio(np.sum(bc, axis=0), others))


def _variations(stored: Branches) -> dict[str, NDArray[Any]]:
    """NanoAOD stores these as ratios already."""
    found: dict[str, NDArray[Any]] = {}
    for branch, prefix in _WEIGHT_PREFIXES.items():
        if branch in stored and len(counts := np.unique(stored[branch].counts)) == 1:
            columns = stored[branch].values.reshape(len(stored), counts[0]).T
            standard = branch == "PSWeight" and len(columns) == len(_SHOWER_WEIGHTS)
            numbered = (f"{prefix}_{index}" for index in range(len(columns)))
            found |= zip(_SHOWER_WEIGHTS if standard else numbered, columns, strict=True)
    return found


def _record(stored: Branches) -> GeneratorRecord:
    """NanoAOD links to mothers. Sorted by mother, each particle's daughters form a range."""
    record = stored[_RECORD[0]]
    pid, mother, flags, pt, eta, phi = (stored.beside(_RECORD[0], name) for name in _RECORD)
    start = np.repeat(record.starts, record.counts)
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
