"""Noise in a variation must not pass for a constraint, and a real shape must survive."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import synthetic_histograms as synthetic

from vcb_coffea.config.systematics import Systematic
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.statistics.inference.minimise import best_covariance
from vcb_coffea.statistics.model.smoothing import smoothed

TTBAR, EVENTS, SEEDS = synthetic.HOSTILE_NAME, 5000, range(6)
KINDS = {"alternative": {"alternative": "other"}, "shift": {"shift": "jet_scale", "size": 0.02}}


def redrawn(process, score, random):
    """Half of the events move, and their distribution stays."""
    return np.where(random.random(len(score)) < 0.5, random.beta(*process.score, len(score)), score)


@cache
def simulated(kind, seed, is_real=False):
    options = {}
    if kind == "shift":
        moved = (lambda process, score, random: score**0.8) if is_real else redrawn
        options = {"shifts": {"it_up": moved}}
    elif kind == "alternative":
        other = synthetic.copy_of(synthetic.RESOLVED, TTBAR, "other")
        other = [replace(p, score=(p.score[0] * (1.25 if is_real else 1), 2.2)) for p in other]
        options = {
            "processes": (*synthetic.RESOLVED, *other),
            "alternatives": {"it": ("other", TTBAR)},
        }
    return AnalysisHistograms({"resolved": synthetic.resolved(EVENTS, seed, **options)})


@pytest.fixture
def fitted(one_fit):
    def run(kind, seed, is_real=False, smooth=None):
        systematics = {"it": Systematic(**KINDS[kind], smooth=smooth)} if kind else {}
        return one_fit(simulated(kind, seed, is_real), "resolved", systematics=systematics)

    return run


def error_of(fit):
    """Of the systematic's parameter, which the fit drops if nothing is left of it."""
    if "it" not in fit.likelihood.names:
        return 1.0
    at = fit.likelihood.names.index("it")
    return best_covariance(fit.likelihood, fit.best)[at, at] ** 0.5


@pytest.mark.parametrize("kind", KINDS)
def test_noise_is_constrained_only_without_smoothing(fitted, kind):
    fits = [fitted(kind, seed) for seed in SEEDS]
    changes = [f.precision().total / fitted(None, s).precision().total for s, f in enumerate(fits)]
    assert np.mean([error_of(fit) for fit in fits]) > 0.9
    assert changes == pytest.approx([1] * len(SEEDS), abs=0.03)
    assert np.mean([error_of(fitted(kind, seed, smooth=False)) for seed in SEEDS[:3]]) < 0.5


@pytest.mark.parametrize("kind", KINDS)
def test_a_real_shape_survives(fitted, kind):
    def effect(fit):
        """On the background of the fullest region."""
        region = list(fit.prediction.regions)[-1]
        own = [t for t in fit.prediction.templates if t.region == region and t.name != "signal"]
        own = [t for t in own if t.sample != "signal"]
        up = sum(t.yields * t.variations.get("it", [1])[0] for t in own)
        return np.log(up / sum(t.yields for t in own))

    # In the higher bins, the raw effect is mostly noise.
    smooth, raw = (effect(fitted(kind, 0, True, flag))[:4] for flag in (None, False))
    assert np.ptp(raw) > 0.15
    assert np.ptp(smooth) > 0.6 * np.ptp(raw)
    assert np.corrcoef(smooth, raw)[0, 1] > 0.8


def test_smoothing_brings_an_effect_closer_to_the_truth():
    random, variance = np.random.default_rng(1), np.full(10, 0.03**2)
    for truth in (np.zeros(10), np.full(10, 0.1), np.linspace(-0.15, 0.15, 10)):
        noisy = truth + random.normal(0, 0.03, (50, 10))
        found = np.array([smoothed(effect, variance, True) for effect in noisy])
        assert np.std(found - truth) < 0.85 * np.std(noisy - truth)
