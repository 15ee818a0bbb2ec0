"""The scores that CMS stores in NanoAOD: UParT's and GloParT's."""

from collections.abc import Iterator, Mapping
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import InputError
from vcb_coffea.evaluation.scored import MAX_ABS_ETA, MIN_PT, Columns
from vcb_coffea.sources.base import open_root, reading
from vcb_coffea.training import labels
from vcb_coffea.training.generator import RESONANCES, Directions, Record

_EVENTS_AT_ONCE = 100_000
_UPART = {
    "prob_b": "B",
    "c_vs_b": "CvB",
    "c_vs_l": "CvL",
    "s_vs_udg": "SvUDG",
    "uds_vs_g": "QvG",
    "tau_vs_jet": "TauVJet",
}
_TOP = ("TopbWqq", "TopbWq", "TopbWev", "TopbWmv", "TopbWtauhv")
_GLOPART = ("QCD", "Xbb", "Xcc", "XWW4q", "XWW3q", *_TOP)
_DIRECTION = ("pt", "eta", "phi")
_RECORD = [f"GenPart_{name}" for name in (*_DIRECTION, "pdgId", "status", "genPartIdxMother")]
_BRANCHES = {
    "small_r": [f"Jet_{name}" for name in (*_DIRECTION, "hadronFlavour", "partonFlavour")]
    + [f"Jet_btagUParTAK4{name}" for name in _UPART.values()],
    "large_r": [f"FatJet_{name}" for name in (*_DIRECTION, "msoftdrop")]
    + [f"FatJet_globalParT3_{name}" for name in _GLOPART],
}
Arrays = Mapping[str, ak.Array]


def stored_jets(url: str) -> Iterator[tuple[str, Columns]]:
    """Blocks of small_r jets, and of large_r ones if the file has GloParT's scores."""
    with open_root(url) as file:
        tree = file["Events"]
        present = set(tree.keys())
        if missing := [name for name in _BRANCHES["small_r"] + _RECORD if name not in present]:
            raise InputError(
                f"{url}: lacks {', '.join(missing[:3])}; evaluation needs simulated NanoAOD "
                "with UParT's scores"
            )
        kinds = [kind for kind, names in _BRANCHES.items() if present.issuperset(names)]
        wanted = _RECORD + [name for kind in kinds for name in _BRANCHES[kind]]
        for start in range(0, tree.num_entries, _EVENTS_AT_ONCE):
            with reading(url):
                stop = start + _EVENTS_AT_ONCE
                arrays = tree.arrays(wanted, entry_start=start, entry_stop=stop, how=dict)
            record = _record(arrays)
            for kind in kinds:
                columns = (_small_r if kind == "small_r" else _large_r)(arrays, record)
                yield kind, _usable(columns, url)


def _flat(arrays: Arrays, name: str) -> NDArray[Any]:
    return np.asarray(ak.flatten(arrays[name]))


def _directions(arrays: Arrays, collection: str) -> Directions:
    counts = np.asarray(ak.num(arrays[f"{collection}_pt"]))
    eta, phi = (_flat(arrays, f"{collection}_{name}") for name in ("eta", "phi"))
    return Directions(np.repeat(np.arange(len(counts)), counts), eta, phi)


def _record(arrays: Arrays) -> Record:
    event, eta, phi = _directions(arrays, "GenPart")
    mother = _flat(arrays, "GenPart_genPartIdxMother")
    return Record(
        event=event,
        pid=_flat(arrays, "GenPart_pdgId"),
        status=_flat(arrays, "GenPart_status"),
        mother=np.where(mother >= 0, np.searchsorted(event, event) + mother, -1),
        daughter=np.full(len(event), -1),
        pt=_flat(arrays, "GenPart_pt"),
        eta=eta,
        phi=phi,
    )


def _ratio(above: NDArray[Any], below: NDArray[Any]) -> NDArray[np.float64]:
    ratio: NDArray[np.float64] = np.divide(above, below, out=np.zeros(len(above)), where=below != 0)
    return ratio


def _small_r(arrays: Arrays, record: Record) -> Columns:
    jets = _directions(arrays, "Jet")
    scores = {key: _flat(arrays, f"Jet_btagUParTAK4{name}") for key, name in _UPART.items()}
    b, c_vs_b, c_vs_l = (scores[key].astype(np.float64) for key in ("prob_b", "c_vs_b", "c_vs_l"))
    # The ratios are stored with few digits, and can be exactly 1 or 0.
    c = np.minimum(np.divide(b * c_vs_b, 1 - c_vs_b, out=1 - b, where=c_vs_b != 1), 1)
    light = np.minimum(np.divide(c * (1 - c_vs_l), c_vs_l, out=1 - b, where=c_vs_l != 0), 1)
    hadron, parton = _flat(arrays, "Jet_hadronFlavour"), np.abs(_flat(arrays, "Jet_partonFlavour"))
    flavour = np.where(hadron > 0, hadron, np.where(parton <= 3, parton, 0))
    return scores | {
        "prob_c": c,
        "prob_l": light,
        "b_vs_all": b,
        "label": labels.flavour_labels(jets, record, flavour),
        "pt": _flat(arrays, "Jet_pt"),
        "eta": jets.eta,
        "tagged": b >= 0,
    }


def _large_r(arrays: Arrays, record: Record) -> Columns:
    jets = _directions(arrays, "FatJet")
    score = {name: _flat(arrays, f"FatJet_globalParT3_{name}") for name in _GLOPART}
    qcd, hvv = score["QCD"], score["XWW4q"] + score["XWW3q"]
    return {
        "t_hvv": _ratio(hvv, hvv + qcd + sum(score[name] for name in _TOP)),
        "bb_vs_qcd": _ratio(score["Xbb"], score["Xbb"] + qcd),
        "cc_vs_qcd": _ratio(score["Xcc"], score["Xcc"] + qcd),
        "label": labels.prong_labels(jets, record),
        "multijet": ~record.contains(jets.event, *RESONANCES),
        "pt": _flat(arrays, "FatJet_pt"),
        "eta": jets.eta,
        "msd": _flat(arrays, "FatJet_msoftdrop"),
        "tagged": qcd >= 0,
    }


def _usable(columns: Columns, url: str) -> Columns:
    """Central jets on which the tagger ran. The others have a negative score."""
    if not all(np.isfinite(values).all() for values in columns.values()):
        raise InputError(f"{url}: a jet has a stored value that is not finite")
    chosen = columns.pop("tagged") & (columns["pt"] > MIN_PT)
    chosen &= np.abs(columns["eta"]) < MAX_ABS_ETA
    return {name: values[chosen] for name, values in columns.items()}
