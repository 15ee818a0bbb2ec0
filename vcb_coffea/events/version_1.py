"""Tagged events of format version 1, brought to today's."""

from typing import Any

import awkward as ak
import numpy as np

from vcb_coffea.config.selection import Margins, Selection
from vcb_coffea.events.arrays import category_index, flat
from vcb_coffea.events.building.hadrons import hadron_content, stand_ins
from vcb_coffea.events.building.objects import Objects
from vcb_coffea.events.identity import identity_of
from vcb_coffea.events.origin import Contents
from vcb_coffea.events.schema import (
    EVENT_FIELDS,
    JET_FIELDS,
    LARGE_JET_FIELDS,
    SMALL_R,
    make_events,
)
from vcb_coffea.events.selection import select_objects, with_candidate
from vcb_coffea.lists import offsets_of


def contents_of(header: dict[str, Any]) -> Contents:
    selection = Selection.model_validate(header["origin"]["recipe"]["selection"])
    return Contents(
        selection=selection,
        margins=Margins.at(selection),
        lacks=("decay_quarks", "generator_jets", "hadrons", "large_jets"),
    )


def _columns(records: ak.Array, fields: Any = ()) -> dict[str, Any]:
    """The plain fields of some records, with zeros for those of `fields` that they lack."""
    zeros = dict.fromkeys(fields, np.zeros(len(records)))
    plain = [n for n in records.fields if not records[n].fields and n != "category"]
    return zeros | {name: flat(records[name]) for name in plain}


def upgraded(old: ak.Array, selection: Selection) -> ak.Array:
    """Parton flavours stand in for hadrons, and the other new truth is zero."""
    n_jets, in_window = flat(ak.num(old.jets)), ~flat(ak.is_none(old.w_candidate))
    jets = _columns(ak.flatten(old.jets), JET_FIELDS)
    event = np.repeat(np.arange(len(old)), n_jets)
    located = Objects("", event, event, *(jets[name] for name in ("pt", "eta", "phi", "mass")))
    jets |= hadron_content(located, stand_ins(located, jets["flavour"]), SMALL_R)
    candidates = _columns(ak.drop_none(old.w_candidate, axis=0), LARGE_JET_FIELDS)
    candidates |= {
        "category": category_index(old)[in_window],
        "n_b_hadrons": candidates["n_b"],
        "n_c_hadrons": candidates["n_c"],
    }
    lepton, met, columns = _columns(old.lepton), _columns(old.met), _columns(old, EVENT_FIELDS)
    n_b_jets, n_c_jets = (np.bincount(event, jets["flavour"] == f, len(old)) for f in (5, 4))
    surplus = [n_b_jets > 2 + columns["is_wcb"], n_c_jets > 1]
    events = make_events(
        columns | {"id": identity_of(lepton, met), "extra_flavour": np.select(surplus, [5, 4])},
        variations=np.zeros((len(old), 0)),
        lepton=lepton,
        met=met,
        jets=(offsets_of(n_jets), jets),
        large_jets=(offsets_of(in_window), candidates),
    )
    return with_candidate(events, select_objects(events, selection))
