"""What a source could not give is an error only for an analysis that asks for it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import awkward as ak

from vcb_coffea.config.conditions import names_in
from vcb_coffea.config.systematics import Systematic
from vcb_coffea.events.arrays import field_paths, with_only
from vcb_coffea.events.origin import Contents, Lack
from vcb_coffea.events.schema import EVENT_NUMBERS, TRUTH_FIELDS

CAUSES: dict[Lack, str] = {
    "truth": "the generator's particles",
    "jet_flavours": "the jets' flavours",
    "met": "missing pT (see nanoaod.met)",
    "large_r_jets": "large-R jets",
}
# The library reads these from every event, so they hold zeros, which no processor may cut on.
_PLACEHOLDERS: dict[Lack, tuple[tuple[str, ...], ...]] = {
    "truth": (*((name,) for name in TRUTH_FIELDS), ("jets", "quarks")),
    "jet_flavours": (("jets", "flavour"), ("jets", "hadron_flavour")),
    "large_r_jets": (("large_jets",), ("w_candidate",), ("has_fatjet",)),
    "met": (("met",),),
}
_TRUTH_LABELS = {*TRUTH_FIELDS, "category", "tops"}
_SINCE_VERSION_3 = {"leptons", "flavour", "charge", "isolation", *EVENT_NUMBERS}


def without_placeholders(events: ak.Array) -> ak.Array:
    lacks = events.attrs["contents"].lacks
    hidden = {path for lack in lacks for path in _PLACEHOLDERS.get(lack, ())}
    return with_only(events, field_paths(events) - hidden) if hidden else events


def needs_of(systematic: Systematic) -> set[Lack]:
    labels = names_in(systematic.truth) if systematic.truth else set()
    on_large_jets = (
        systematic.shift in ("mass_scale", "mass_resolution") or systematic.jets == "large_r"
    )
    needs: dict[Lack, bool] = {
        "truth": systematic.variable == "top_pt" or not labels.isdisjoint(_TRUTH_LABELS),
        "jet_flavours": systematic.flavour is not None,
        "met": systematic.variable == "met",
        "large_r_jets": on_large_jets or systematic.variable == "w_candidate_pt",
    }
    return {lack for lack, is_needed in needs.items() if is_needed}


def _cause(field: str, contents: Contents) -> str:
    for lack in contents.lacks:
        if any(path[-1] == field for path in _PLACEHOLDERS.get(lack, ())):
            return f"their files lack {CAUSES[lack]}"
    if field in _SINCE_VERSION_3:
        return "they were tagged by release 0.2.0 or earlier, or from files without it"
    return "if it is a branch of their files, name it under `keep`, and tag them with this analysis"


@contextmanager
def explaining_missing_fields(events: ak.Array) -> Iterator[None]:
    """Add the cause to awkward's error, which keeps its traceback to the processor's line."""
    try:
        yield
    except (AttributeError, ak.errors.FieldNotFoundError) as error:
        missing = re.match(r"no field (?:named )?'(\w+)'", str(error))
        # Efficiency weighting hides those on purpose, which `ProcessorCode.blamed` explains.
        if not missing or re.fullmatch(r"region|prob_[bcl]|d_bc", missing[1]):
            raise
        cause = _cause(missing[1], events.attrs["contents"])
        message = f"the events of {events.attrs['dataset']} have no field '{missing[1]}': {cause}"
        raise type(error)(message).with_traceback(error.__traceback__) from None
