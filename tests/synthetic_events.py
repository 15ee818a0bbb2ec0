"""Tagged events with known properties."""

import numpy as np

from vcb_coffea.channels.setup import Dataset, Setup
from vcb_coffea.channels.variations import FlavourUncertainties
from vcb_coffea.config.analysis import Analysis
from vcb_coffea.config.channels import RegionThresholds
from vcb_coffea.events.schema import make_events
from vcb_coffea.events.tagged import TaggedChunk
from vcb_coffea.events.totals import count_totals

THRESHOLDS = RegionThresholds(b1=0.7, b2=0.5, c1=0.6, c2=0.35)


def kinematics(rng, n, min_pt):
    return {
        "pt": min_pt + rng.exponential(60, n),
        "eta": rng.uniform(-2.4, 2.4, n),
        "phi": rng.uniform(-np.pi, np.pi, n),
        "mass": rng.uniform(1, 10, n),
    }


def random_chunk(n, seed=0, wcb_share=0.3):
    """Some weights are negative. Scores depend on flavour and category alone."""
    rng = np.random.default_rng(seed)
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
    windowed = in_window.sum()
    events = make_events(
        file_id=seed + 1,
        entry=np.arange(n),
        weight=weight,
        is_wcb=is_wcb,
        has_hadronic_w=category != 5,
        has_fatjet=has_fatjet,
        n_leptons=n_leptons,
        lepton=kinematics(rng, n, 30),
        met=kinematics(rng, n, 0),
        n_jets=n_jets,
        jets=kinematics(rng, n_jets.sum(), 25)
        | {"flavour": flavour}
        | dict(zip(("prob_b", "prob_c", "prob_l"), scores.T, strict=True)),
        in_window=in_window,
        w_candidate=kinematics(rng, windowed, 200)
        | {
            "msd": rng.uniform(60, 110, windowed),
            "d_bc": rng.beta(np.where(is_wcb | (category == 1), 3, 0.5)[in_window], 1.5),
            "category": category[in_window],
            "n_b": is_wcb[in_window],
            "n_c": is_wcb[in_window],
        },
    )
    totals = count_totals(
        weight=weight,
        is_wcb=is_wcb,
        category=category,
        trigger=np.ones(n, bool),
        w_candidate=has_fatjet,
        mass_window=in_window,
        one_lepton_four_jets=(n_leptons == 1) & (n_jets >= 4),
    )
    return TaggedChunk(events, totals)


def setup_for(analysis_changes=None, **dataset_changes):
    """One dataset, `ttbar`, in which a unit of generator weight is worth 1e9 events per 1/fb."""
    tree = {"samples": {"ttbar": {"files": "unused.root", "cross_section": 1}}}
    analysis = Analysis.parse(tree | (analysis_changes or {}), "test")
    dataset = {"sample": "ttbar", "is_data": False, "keeps_wcb": True, "keeps_others": True}
    scale = {"boosted": 1e9, "resolved": 1e9}
    datasets = {"ttbar": Dataset(scale=scale, **dataset | dataset_changes)}
    return Setup(analysis, datasets, THRESHOLDS, FlavourUncertainties.load(None))
