"""The fields of a tagged event, and the one way to build them."""

from collections.abc import Mapping
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import InputError

CATEGORIES = ("top_bqq", "top_bc", "top_bq", "w_qq", "non", "qcd")
JET_SCORES = ("prob_b", "prob_c", "prob_l")

_KINEMATICS = dict.fromkeys(("pt", "eta", "phi", "mass"), np.float32)
MET_FIELDS = {"pt": np.float32, "phi": np.float32}
JET_FIELDS = {
    **_KINEMATICS,
    "flavour": np.int8,
    **dict.fromkeys(JET_SCORES, np.float32),
}
# n_b and n_c count the b and c quarks from top and W decays that are matched to the candidate.
W_CANDIDATE_FIELDS = {
    **_KINEMATICS,
    "msd": np.float32,
    "d_bc": np.float32,
    "n_b": np.int8,
    "n_c": np.int8,
}

Columns = Mapping[str, NDArray[Any]]


def _typed(name: str, columns: Columns, fields: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    typed = {field: np.asarray(columns[field], dtype=dtype) for field, dtype in fields.items()}
    for field, values in typed.items():
        if not np.isfinite(values).all():
            raise InputError(f"{name}.{field} has a value that is not finite")
    return typed


def make_events(
    *,
    file_id: int,
    entry: NDArray[Any],
    weight: NDArray[Any],
    is_wcb: NDArray[Any],
    has_hadronic_w: NDArray[Any],
    has_fatjet: NDArray[Any],
    n_leptons: NDArray[Any],
    lepton: Columns,
    met: Columns,
    n_jets: NDArray[Any],
    jets: Columns,
    in_window: NDArray[Any],
    w_candidate: Columns,
) -> ak.Array:
    """Build tagged events, of the same type from every source.

    Arrays have one value for each kept event, except that `jets` is flat (by event, then by
    falling pT) and `w_candidate` has one value for each event `in_window`. Its `category`
    indexes `CATEGORIES`. `has_fatjet` is true with a W candidate of any mass.
    """
    candidates = ak.zip(_typed("w_candidate", w_candidate, W_CANDIDATE_FIELDS))
    codes = np.asarray(w_candidate["category"], dtype=np.int64)
    candidates["category"] = ak.to_packed(ak.Array(list(CATEGORIES))[codes])
    slot = np.where(in_window, np.cumsum(in_window) - 1, -1).astype(np.int64)
    offsets = np.concatenate([[0], np.cumsum(n_jets)]).astype(np.int64)
    flat_jets = ak.zip(_typed("jets", jets, JET_FIELDS))
    return ak.Array(
        {
            "file_id": np.full(len(entry), file_id, dtype=np.uint64),
            "entry": np.asarray(entry, dtype=np.int64),
            **_typed("event", {"weight": weight}, {"weight": np.float64}),
            "is_wcb": np.asarray(is_wcb, dtype=bool),
            "has_hadronic_w": np.asarray(has_hadronic_w, dtype=bool),
            "has_fatjet": np.asarray(has_fatjet, dtype=bool),
            "n_leptons": np.asarray(n_leptons, dtype=np.int8),
            "lepton": ak.zip(_typed("lepton", lepton, _KINEMATICS)),
            "met": ak.zip(_typed("met", met, MET_FIELDS)),
            "jets": ak.contents.ListOffsetArray(ak.index.Index64(offsets), flat_jets.layout),
            "w_candidate": ak.contents.IndexedOptionArray(
                ak.index.Index64(slot), candidates.layout
            ),
        }
    )
