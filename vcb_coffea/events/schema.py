"""The fields of a tagged event, and the one way to build them. docs/formats.md explains each."""

from collections.abc import Mapping
from enum import IntFlag
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import InputError
from vcb_coffea.lists import Indices

CATEGORIES = ("top_bqq", "top_bc", "top_bq", "w_qq", "non", "qcd")
JET_SCORES = ("prob_b", "prob_c", "prob_l")
SMALL_R = 0.4
ELECTRON, MUON = 11, 13
NOT_SCORED = -1.0
"""The `d_bc` of a large-R jet on which no tagger ran."""
FAR = 3.0
"""The distance to the nearest other hadron, where none is nearer."""


class Quark(IntFlag):
    """The bits of `jets.quarks`."""

    HADRONIC_TOP_B = 1
    LEPTONIC_TOP_B = 2
    W_UP = 4
    W_DOWN = 8


_KINEMATICS = dict.fromkeys(("pt", "eta", "phi", "mass"), np.float32)
MET_FIELDS = {"pt": np.float32, "phi": np.float32}
LEPTON_FIELDS = {**_KINEMATICS, "flavour": np.int8, "charge": np.int8, "isolation": np.float32}
EVENT_NUMBERS = {"run": np.uint32, "luminosityBlock": np.uint32, "event": np.uint64}
EVENT_FIELDS = {
    "id": np.uint64,
    "file_id": np.uint64,
    "entry": np.int64,
    "weight": np.float64,
    **dict.fromkeys(("is_wcb", "has_hadronic_w", "has_fatjet"), np.bool_),
    **dict.fromkeys(("n_leptons", "w_up_flavour", "w_down_flavour", "extra_flavour"), np.int8),
    **dict.fromkeys(("top_pt", "antitop_pt"), np.float32),
}
TRUTH_FIELDS = (
    *("is_wcb", "has_hadronic_w", "w_up_flavour", "w_down_flavour", "extra_flavour"),
    *("top_pt", "antitop_pt"),
)
HADRON_FIELDS = {
    **dict.fromkeys(("n_b_hadrons", "n_c_hadrons"), np.int8),
    **dict.fromkeys(("b_hadron_pt", "c_hadron_pt", "other_b_dr", "other_c_dr"), np.float32),
}
JET_FIELDS = {
    **_KINEMATICS,
    **dict.fromkeys(JET_SCORES, np.float32),
    **dict.fromkeys(("flavour", "hadron_flavour", "quarks"), np.int8),
    **HADRON_FIELDS,
    "generator_pt": np.float32,
}
LARGE_JET_FIELDS = {
    **_KINEMATICS,
    **dict.fromkeys(("msd", "d_bc"), np.float32),
    **dict.fromkeys(("category", "n_b", "n_c"), np.int8),
    **HADRON_FIELDS,
    **dict.fromkeys(("generator_pt", "generator_msd"), np.float32),
}

OBJECTS = {
    "lepton": "Momentum4D",
    "leptons": "Momentum4D",
    "met": "Momentum2D",
    "jets": "Momentum4D",
    "large_jets": "Momentum4D",
    "w_candidate": "Momentum4D",
}
"""The fields that are records, with their names in the `vector` library."""

TAKEN_BY_EVENTS = {*EVENT_FIELDS, *OBJECTS, "variations", "weight_per_fb", "label"}
# `vector` would take these for coordinates, and would not follow a shift of pT.
_COORDINATES = {*"xyzteEmM", "px", "py", "pz", "rho", "theta", "tau", "energy"}
TAKEN_BY_OBJECTS = {*LEPTON_FIELDS, *JET_FIELDS, *LARGE_JET_FIELDS, "region", "row", "chances"}
TAKEN_BY_OBJECTS.update(_COORDINATES)

Columns = Mapping[str, NDArray[Any]]


def _typed(name: str, columns: Columns, fields: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    typed = {field: np.asarray(columns[field], dtype=dtype) for field, dtype in fields.items()}
    for field, values in typed.items():
        if not np.isfinite(values).all():
            raise InputError(f"{name}.{field} has a value that is not finite")
    return typed


def _lists(offsets: Indices, content: Any) -> Any:
    return ak.contents.ListOffsetArray(ak.index.Index64(offsets), ak.to_layout(content))


def make_events(
    columns: Columns,
    *,
    variations: NDArray[Any],
    lepton: Columns,
    met: Columns | None,
    jets: tuple[Indices, Columns],
    large_jets: tuple[Indices, Columns],
) -> ak.Array:
    """Build events of the same type from every source. `select_objects` adds `w_candidate`.

    Args:
        columns: `EVENT_FIELDS`, with a value for each event.
        variations: Events × variation weights, as ratios to `weight`.
        lepton: The trigger lepton's pt, eta, phi and mass.
        met: The pt and phi of missing pT, if the source has it.
        jets: Where each event's jets start, and their flat `JET_FIELDS`, by falling pT.
        large_jets: The same with `LARGE_JET_FIELDS`, where `category` indexes `CATEGORIES`.
    """
    large = ak.zip(_typed("large_jets", large_jets[1], LARGE_JET_FIELDS))
    large["category"] = ak.to_packed(ak.Array(list(CATEGORIES))[large.category])
    ratios = _typed("event", {"variations": variations.ravel()}, {"variations": np.float32})
    starts = variations.shape[1] * np.arange(len(variations) + 1, dtype=np.int64)
    return ak.Array(
        {
            **_typed("event", columns, EVENT_FIELDS),
            "variations": _lists(starts, ratios["variations"]),
            "lepton": ak.zip(_typed("lepton", lepton, _KINEMATICS)),
            **({"met": ak.zip(_typed("met", met, MET_FIELDS))} if met else {}),
            "jets": _lists(jets[0], ak.zip(_typed("jets", jets[1], JET_FIELDS))),
            "large_jets": _lists(large_jets[0], large),
        }
    )


def with_leptons(
    events: ak.Array,
    leptons: tuple[Indices, Columns],
    trigger: Indices,
    may_lack_one: bool,
) -> ak.Array:
    """With `leptons`, and with `lepton` as the one of them at each position of `trigger`."""
    offsets, columns = leptons
    every = ak.zip({name: np.asarray(v, LEPTON_FIELDS.get(name)) for name, v in columns.items()})
    if may_lack_one:
        lepton = ak.Array(ak.contents.IndexedOptionArray(ak.index.Index64(trigger), every.layout))
    else:
        lepton = every[trigger]
    events = ak.with_field(events, ak.to_packed(lepton), "lepton")
    return ak.with_field(events, ak.Array(_lists(offsets, every)), "leptons")


def require_fields(events: ak.Array, with_met: bool) -> None:
    """Raise a `LookupError` or a `ValueError` unless they have every required field and type."""
    records: dict[str, Mapping[str, Any]] = {
        "lepton": _KINEMATICS,
        **({"met": MET_FIELDS} if with_met else {}),
        "jets": JET_FIELDS,
        "large_jets": LARGE_JET_FIELDS,
        "w_candidate": LARGE_JET_FIELDS,
    }
    form = events.layout.form
    wanted = {name: (form.content(name), fields) for name, fields in records.items()}
    wanted["event"] = form, EVENT_FIELDS | {"variations": np.float32}
    for name, (record, fields) in wanted.items():
        found = dict(zip(record.columns(), record.column_types(), strict=True))
        for field, dtype in fields.items():
            expected = "string" if field == "category" else np.dtype(dtype)
            if str(found[field]) != str(expected):
                raise ValueError(f"{name}.{field} has the wrong type")
