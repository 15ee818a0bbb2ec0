"""Tagged events with known properties."""

import numpy as np

from vcb_coffea.config.channels import RegionThresholds
from vcb_coffea.config.selection import Margins, Selection
from vcb_coffea.events.identity import identity_of
from vcb_coffea.events.origin import Contents, Origin, Recipe, Span
from vcb_coffea.events.schema import EVENT_FIELDS, FAR, JET_FIELDS, LARGE_JET_FIELDS, make_events
from vcb_coffea.events.selection import select_objects, with_candidate
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.events.totals import Totals
from vcb_coffea.lists import offsets_of

THRESHOLDS = RegionThresholds(b1=0.7, b2=0.5, c1=0.6, c2=0.35)


def kinematics(rng, n, min_pt):
    return {
        "pt": min_pt + rng.exponential(60, n),
        "eta": rng.uniform(-2.4, 2.4, n),
        "phi": rng.uniform(-np.pi, np.pi, n),
        "mass": rng.uniform(1, 10, n),
    }


def _jets(rng, counts, min_pt, lepton, fields):
    """By falling pT and clear of the lepton, so that the default cuts leave them as they are."""
    event = np.repeat(np.arange(len(counts)), counts)
    jets = kinematics(rng, len(event), min_pt)
    jets["pt"] = jets["pt"][np.lexsort((-jets["pt"], event))]
    turned = lepton["phi"][event] + rng.uniform(0.9, 2 * np.pi - 0.9, len(event))
    jets["phi"] = (turned + np.pi) % (2 * np.pi) - np.pi
    far = dict.fromkeys(("other_b_dr", "other_c_dr"), np.full(len(event), FAR))
    return dict.fromkeys(fields, np.zeros(len(event))) | jets | far | {"generator_pt": jets["pt"]}


def _hadrons(pt, has_b, has_c):
    counts = {"n_b_hadrons": has_b, "n_c_hadrons": has_c}
    return counts | {"b_hadron_pt": 0.7 * pt * has_b, "c_hadron_pt": 0.6 * pt * has_c}


def random_chunk(n, seed=0, wcb_share=0.3):
    """Some weights are negative. Scores depend on flavour and category alone."""
    rng, selection = np.random.default_rng(seed), Selection()
    in_window, n_jets = rng.random(n) < 0.5, rng.integers(3, 8, n)
    n_leptons = 1 + (rng.random(n) < 0.1)
    category = np.where(in_window, rng.integers(0, 6, n), rng.choice([4, 5], n))
    is_wcb = (rng.random(n) < wcb_share) & (category != 5)
    weight = 1e-9 * rng.choice([1, 1, 1, 2, -1], n)
    has_fatjet = in_window | (rng.random(n) < 0.3)
    flavour = rng.choice([5, 4, 0], n_jets.sum(), p=[0.35, 0.15, 0.5])
    shape = np.select([flavour[:, None] == 5, flavour[:, None] == 4], [[4, 1, 1], [1, 2, 1]], 0.3)
    scores = rng.gamma(shape + (flavour[:, None] == 0) * np.array([0, 0, 2]))
    scores /= scores.sum(axis=1, keepdims=True)
    lepton, met = kinematics(rng, n, 30), kinematics(rng, n, 0)

    jets = _jets(rng, n_jets, 25, lepton, JET_FIELDS)
    jets |= _hadrons(jets["pt"], flavour == 5, flavour == 4)
    jets |= {"flavour": flavour, "hadron_flavour": flavour}
    jets |= zip(("prob_b", "prob_c", "prob_l"), scores.T, strict=True)
    large, is_bc = _jets(rng, has_fatjet, 200, lepton, LARGE_JET_FIELDS), is_wcb[has_fatjet]
    msd = np.where(in_window, rng.uniform(60.1, 109.9, n), rng.uniform(110.1, 129.9, n))
    d_bc = rng.beta(np.where(is_wcb | (category == 1), 3, 0.5), 1.5)
    large |= _hadrons(large["pt"], is_bc, is_bc) | {"n_b": is_bc, "n_c": is_bc}
    large |= dict.fromkeys(("msd", "generator_msd"), msd[has_fatjet])
    large |= {"d_bc": d_bc[has_fatjet], "category": category[has_fatjet]}
    events = make_events(
        dict.fromkeys(EVENT_FIELDS, np.zeros(n))
        | {
            "id": identity_of(lepton, met),
            "file_id": np.full(n, seed + 1),
            "entry": np.arange(n),
            "weight": weight,
            "is_wcb": is_wcb,
            "has_hadronic_w": category != 5,
            "w_up_flavour": np.select([is_wcb, category != 5], [4, 2]),
            "w_down_flavour": np.select([is_wcb, category != 5], [5, 1]),
            "has_fatjet": has_fatjet,
            "n_leptons": n_leptons,
        },
        variations=np.zeros((n, 0)),
        lepton=lepton,
        met=met,
        jets=(offsets_of(n_jets), jets),
        large_jets=(offsets_of(has_fatjet), large),
    )
    selected = select_objects(events, selection)
    totals = Totals.before_selection(weight, is_wcb, category, np.ones(n, bool), {})
    span = Span(file="random.root", file_id=seed + 1, start=0, stop=n)
    recipe = Recipe(selection=selection, margins=Margins())
    return TaggedChunk(
        with_candidate(events, selected),
        totals.with_selected(selected, selection, tuple(TOPOLOGIES)),
        Contents(selection=selection, margins=Margins()),
        origin=Origin(source="delphes", entries=(span,), recipe=recipe),
    )
