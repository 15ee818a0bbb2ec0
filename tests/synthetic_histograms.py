"""Channel histograms of made-up events, whose true distributions are known."""

import numpy as np
from scipy.stats import beta

from vcb_coffea.config.channels import D_BC_EDGES, SCORE_EDGES
from vcb_coffea.histograms import fill
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.layout import NO_CANDIDATE, OUTSIDE_WINDOW, Layout
from vcb_coffea.histograms.store import AnalysisHistograms

CATEGORIES = ("w_qq", "top_bc", "non", "qcd")
VARIATIONS = ("nominal", "ftag_b_B1_up", "ftag_c_C1_up", "theory_up", "theory_down")
TUNING_FRACTION = 0.3
N_TOYS = 24
HOSTILE_NAME = "<b>t&t$_^{$"

# sample, is_wcb, category, events for 1/fb, and Beta distributions of D_bc and of the score.
BOOSTED = (
    ("ttbar_cb", True, "w_qq", 3, (2, 0.7), (4, 0.8)),
    (HOSTILE_NAME, False, "top_bc", 500, (2, 0.7), (0.7, 2.5)),
    (HOSTILE_NAME, False, "w_qq", 3000, (0.3, 2.5), (3, 1)),
    ("wjets", False, "qcd", 4000, (0.3, 2.5), (0.7, 2.5)),
)
RESOLVED = (
    ("ttbar_cb", True, "non", 35, (3, 0.8)),
    (HOSTILE_NAME, False, "non", 16000, (0.5, 2.2)),
    ("wjets", False, "qcd", 1500, (0.5, 3)),
)


def _rows(random, size, is_wcb, category, total, score, negative, repeats=1):
    signs = np.where(random.random(size) < negative, -1, 1)
    return fill.Rows(
        is_wcb=np.full(size * repeats, is_wcb),
        category=np.full(size * repeats, CATEGORIES.index(category)),
        split=np.repeat(random.random(size) > TUNING_FRACTION, repeats).astype(int),
        weight=np.repeat(signs * total / (size * (1 - 2 * negative)), repeats),
        variations={
            "ftag_b_B1_up": 1 + 0.02 * score,
            "ftag_c_C1_up": 1 + 0.03 * score**2 * (not is_wcb),
            "theory_up": np.full(len(score), 1.1 if category == "qcd" else 1.0),
            "theory_down": np.full(len(score), 0.95 if category == "qcd" else 1.0),
        },
    )


def _summed(parts):
    total = {}
    for part in parts:
        for name, histogram in part.items():
            total[name] = total[name] + histogram if name in total else histogram
    return total


def boosted(events=20_000, seed=1, negative=0.0, map_bias=1.0, data=None):
    """`map_bias` spoils the backgrounds' maps. `data` is (luminosity, mu, lambda)."""
    random, parts = np.random.default_rng(seed), []
    layout = Layout(CATEGORIES, VARIATIONS, D_BC_EDGES, SCORE_EDGES)
    for sample, is_wcb, category, total, d_shape, shape in BOOSTED:
        d_bc, score = random.beta(*d_shape, events), random.beta(*shape, events)
        rows = _rows(random, events, is_wcb, category, total, score, negative)
        a, b = d_shape[0] * (1 if is_wcb else map_bias), d_shape[1]
        chances = np.tile(np.diff(beta.cdf(D_BC_EDGES, a, b)), (events, 1))
        parts.append({"direct": fill.fill_direct(layout, sample, rows, d_bc, score)})
        parts.append(
            fill.fill_weighted(
                layout,
                sample,
                rows,
                d_bc=np.array(D_BC_EDGES)[None, :-1],
                score=score[:, None],
                probability=chances,
                toys=(chances * random.normal(1, 0.02, chances.shape[1]) for _ in range(N_TOYS)),
                parent=np.arange(events),
                spread="d_bc",
            )
        )
        cutflow = layout.cutflow(sample, ["mass_window"])
        cutflow.fill(sample, rows.is_wcb, category, "mass_window", weight=rows.weight)
        parts.append({"cutflow": cutflow})
        if data:
            luminosity, mu, lambda_bc = data
            scale = mu * lambda_bc if is_wcb else lambda_bc if category == "top_bc" else 1
            count = random.poisson(total * luminosity * scale)
            values = random.beta(*d_shape, count), random.beta(*shape, count)
            parts.append({"observed": fill.fill_observed(layout, *values)})
    return ChannelHistograms(_summed(parts), TUNING_FRACTION)


def resolved(events=20_000, seed=2, negative=0.0, samplings=8):
    random, parts = np.random.default_rng(seed), []
    layout = Layout(
        CATEGORIES, VARIATIONS, (NO_CANDIDATE, OUTSIDE_WINDOW, *D_BC_EDGES), SCORE_EDGES
    )
    for sample, is_wcb, category, total, shape in RESOLVED:
        places = [NO_CANDIDATE, OUTSIDE_WINDOW, 0.01, 0.9995]
        d_bc = random.choice(places, events, p=[0.8, 0.1, 0.09, 0.01])
        scores = random.beta(*shape, (events, 1 + samplings))
        state = random.bit_generator.state
        rows = _rows(random, events, is_wcb, category, total, scores[:, 0], negative)
        parts.append({"direct": fill.fill_direct(layout, sample, rows, d_bc, scores[:, 0])})
        random.bit_generator.state = state  # the same signs and splits again
        drawn = scores[:, 1:].reshape(-1, 1)
        rows = _rows(random, events, is_wcb, category, total, drawn[:, 0], negative, samplings)
        chances = np.full(drawn.shape, 1 / samplings)
        parts.append(
            fill.fill_weighted(
                layout,
                sample,
                rows,
                d_bc=np.repeat(d_bc, samplings)[:, None],
                score=drawn,
                probability=chances,
                toys=(chances * (1 + random.normal(0, 0.01) * drawn) for _ in range(N_TOYS)),
                parent=np.repeat(np.arange(events), samplings),
                spread="score",
            )
        )
    return ChannelHistograms(_summed(parts), TUNING_FRACTION)


def analysis(events=20_000, negative=0.0):
    return AnalysisHistograms(
        {
            "boosted": boosted(events, negative=negative),
            "resolved": resolved(events, negative=negative),
        }
    )
