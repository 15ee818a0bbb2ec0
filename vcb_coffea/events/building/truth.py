"""What each event is, and what its jets hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.events.building import hadrons as heavy
from vcb_coffea.events.building.decays import BOTTOM, CHARM, Decays, W, trace_decays
from vcb_coffea.events.building.objects import NONE, Objects, matches, nearest
from vcb_coffea.events.building.raw import RawEvents
from vcb_coffea.events.schema import CATEGORIES, SMALL_R, Quark

# In an event with two hadronic W bosons, the one with most in the jet names the category.
_BY_PRECEDENCE = ("top_bqq", "w_qq", "top_bc", "top_bq", "non", "qcd")
_CODES = np.array([CATEGORIES.index(name) for name in _BY_PRECEDENCE])
_LARGE_R = 0.8
# A jet that makes an event tt+b or tt+c, whatever the analysis's own cuts.
_EXTRA_JET_PT, _EXTRA_JET_ETA = 20.0, 2.5

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Truth:
    events: Columns
    """A value for each event read."""
    jets: Objects
    large_jets: Objects


def _event_truth(size: int, decays: Decays) -> Columns:
    quarks = decays.quarks
    role, flavour = quarks.more["role"], quarks.more["flavour"]
    columns: Columns = {}
    for name, wanted in (("w_up_flavour", Quark.W_UP), ("w_down_flavour", Quark.W_DOWN)):
        columns[name] = np.zeros(size, np.int8)
        columns[name][quarks.event[role == wanted]] = flavour[role == wanted]
    for name, sign in (("top_pt", 1), ("antitop_pt", -1)):
        tops = decays.tops[decays.tops.more["sign"] == sign]
        columns[name] = np.zeros(size)
        columns[name][tops.event] = tops.pt
    charm, bottom = (
        quarks.more["boson"][(role == wanted) & (flavour == kind)]
        for wanted, kind in ((Quark.W_UP, CHARM), (Quark.W_DOWN, BOTTOM))
    )
    to_cb = np.isin(quarks.more["boson"], np.intersect1d(charm, bottom))
    wcb = quarks.event[to_cb & (quarks.more["boson_kind"] == W)]
    return columns | {
        "is_wcb": np.bincount(wcb, minlength=size) > 0,
        "has_hadronic_w": np.bincount(quarks.event[role >= Quark.W_UP], minlength=size) > 0,
    }


def _categories(
    jets: Objects, quarks: Objects, has_hadronic_w: NDArray[Any], max_dr: float
) -> Columns:
    jet, quark = matches(jets, quarks, max_dr)
    role, flavour, boson = (quarks.more[name][quark] for name in ("role", "flavour", "boson"))
    # A group is what one jet holds of one W and its top.
    groups, group = np.unique(np.stack([jet, boson]), axis=1, return_inverse=True)

    def count(chosen: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(group.ravel()[chosen], minlength=groups.shape[1])

    n_w_quarks, top_b = count(role >= Quark.W_UP), count(role == Quark.HADRONIC_TOP_B) > 0
    holds = {
        "top_bqq": top_b & (n_w_quarks == 2),
        "w_qq": n_w_quarks == 2,
        "top_bc": top_b & (count(flavour == CHARM) > 0),
        "top_bq": top_b & (n_w_quarks == 1),
    }
    unmatched, no_w = _BY_PRECEDENCE.index("non"), _BY_PRECEDENCE.index("qcd")
    rank = np.where(has_hadronic_w[jets.event], unmatched, no_w)
    ranks = [_BY_PRECEDENCE.index(name) for name in holds]
    np.minimum.at(rank, groups[0], np.select(list(holds.values()), ranks, no_w))
    return {
        "category": _CODES[rank],
        "n_b": np.bincount(jet[flavour == BOTTOM], minlength=len(jets)),
        "n_c": np.bincount(jet[flavour == CHARM], minlength=len(jets)),
    }


def _matched_quarks(jets: Objects, quarks: Objects) -> NDArray[np.int8]:
    owner, found = nearest(quarks, jets, SMALL_R), np.zeros(len(jets), np.int8)
    np.bitwise_or.at(found, owner[owner != NONE], quarks.more["role"][owner != NONE])
    return found


def _extra_flavour(
    size: int, jets: Objects, hadrons: Objects, from_decays: NDArray[np.bool_]
) -> NDArray[np.int8]:
    """5 with a b jet that holds no B hadron of a top or W decay, or else 4 with such a c jet."""
    owner, labels = nearest(hadrons, jets, SMALL_R), hadrons.pt > heavy.MIN_PT
    heaviest = np.zeros((2, len(jets)), np.int8)
    for row, chosen in enumerate((labels, labels & from_decays)):
        chosen = chosen & (owner != NONE)
        np.maximum.at(heaviest[row], owner[chosen], hadrons.more["flavour"][chosen].astype(np.int8))
    extra = heaviest[0] > heaviest[1]
    extra &= (jets.pt >= _EXTRA_JET_PT) & (np.abs(jets.eta) < _EXTRA_JET_ETA)
    found = np.zeros(size, np.int8)
    np.maximum.at(found, jets.event[extra], heaviest[0, extra])
    return found


def _generated(jets: Objects, generated: Objects | None, radius: float, *names: str) -> Columns:
    """Columns of the nearest generator jet within half the radius, or 0."""
    if generated is None:
        return {f"generator_{name}": np.zeros(len(jets)) for name in names}
    match, columns = nearest(jets, generated, radius / 2), generated.columns()
    return {f"generator_{name}": np.append(columns[name], 0)[match] for name in names}


def find_truth(raw: RawEvents, max_dr: float) -> Truth:
    """Of every event and jet. `max_dr` matches quarks to large-R jets."""
    decays = trace_decays(raw.record, raw.place)
    events, jets, large_jets = _event_truth(len(raw), decays), raw.jets, raw.large_jets
    label = jets.more.get("hadron_flavour", jets.more["flavour"])
    if raw.record is not None and raw.record.has_hadrons:
        hadrons = heavy.weak_hadrons(raw.record)
        from_decays = heavy.from_decays(hadrons, decays.quarks, np.inf)
    else:
        hadrons = heavy.stand_ins(jets, label)
        # A quark that made no jet must not take a distant one.
        from_decays = heavy.from_decays(hadrons, decays.quarks, 2 * SMALL_R)
    content = heavy.hadron_content(jets, hadrons, SMALL_R)
    if "hadron_flavour" in jets.more:
        content["hadron_flavour"] = label
    return Truth(
        events | {"extra_flavour": _extra_flavour(len(raw), jets, hadrons, from_decays)},
        jets.with_columns(
            **content,
            **_generated(jets, raw.generator_jets, SMALL_R, "pt"),
            quarks=_matched_quarks(jets, decays.quarks),
        ),
        large_jets.with_columns(
            **heavy.hadron_content(large_jets, hadrons, _LARGE_R),
            **_generated(large_jets, raw.generator_large_jets, _LARGE_R, "pt", "msd"),
            **_categories(large_jets, decays.quarks, events["has_hadronic_w"], max_dr),
        ),
    )
