"""Smoothing acts process by process, takes out noise, and keeps the effect."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import synthetic_histograms as synthetic
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import beta

from vcb_coffea.config.systematics import Systematic
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.statistics.inference.minimise import best_covariance

TTBAR, EVENTS, SEEDS = synthetic.HOSTILE_NAME, 5000, range(8)
SMOOTHED, RAW = Systematic(weights="any"), Systematic(weights="any", smooth=False)
REGIONS = {name: synthetic.declared("resolved")[name] for name in ("three_tags", "patterns")}


def redrawn(process, score, random):
    """Half of the events move, and their distribution stays."""
    return np.where(random.random(len(score)) < 0.5, random.beta(*process.score, len(score)), score)


def shift(power, acts_on):
    """A noisy shift of the scores, and the weights that have its effect without the noise."""

    def moved(process, score, random):
        return redrawn(process, score, random) ** power if acts_on(process) else score

    def exact(process, score):
        density = beta.pdf(score ** (1 / power), *process.score) * score ** (1 / power - 1) / power
        return density / beta.pdf(score, *process.score) if acts_on(process) else 1.0

    return moved, exact


def alternative(sample, change):
    """The same for an independent sample."""

    def exact(process, score):
        other = change(process) if process.sample == sample else process
        densities = [one.total * beta.pdf(score, *one.score) for one in (other, process)]
        return densities[0] / densities[1]

    return (sample, change), exact


SHIFTS = {
    "noisy_shift": shift(1, lambda process: True),
    "harder_signal": shift(0.7, lambda process: process.is_wcb),
    "harder_ttb": shift(0.8, lambda process: process.extra_flavour == 5),
    "harder_backgrounds": shift(0.85, lambda process: not process.is_wcb),
}
ALTERNATIVES = {
    "noisy_sample": alternative(TTBAR, lambda process: process),
    "other_ttbar": alternative(TTBAR, lambda p: replace(p, score=(1.25 * p.score[0], p.score[1]))),
    "more_signal": alternative("ttbar_cb", lambda p: replace(p, total=1.2 * p.total, share=0.25)),
}


@cache
def simulated(name, seed, exact=False):
    """With one variation, `it`. The nominal events depend only on the seed."""
    options = {"weights": {}}
    if exact:
        options["weights"] = {"it_up": (SHIFTS | ALTERNATIVES)[name][1]}
    elif name in SHIFTS:
        options["shifts"] = {"it_up": SHIFTS[name][0]}
    elif name:
        sample, change = ALTERNATIVES[name][0]
        other = map(change, synthetic.copy_of(synthetic.RESOLVED, sample, "other"))
        options["alternatives"] = {"it": ("other", sample)}
        options["processes"] = (*synthetic.RESOLVED, *other)
    processes = options.pop("processes", synthetic.RESOLVED)
    channel = synthetic.channel(REGIONS, processes, EVENTS, seed, **options)
    return AnalysisHistograms({"resolved": channel})


@pytest.fixture(scope="module")
def fitted(one_fit):
    @cache
    def run(name, seed, exact=False, systematic=SMOOTHED):
        systematics = {"it": RAW if exact else systematic, "floor": Systematic(per_bin=0.01)}
        return one_fit(simulated(name, seed, exact), "resolved", systematics=systematics)

    return run


def error_and_impact(fit):
    """The parameter's error after the fit, and how far |Vcb| moves with it at that error."""
    if "it" not in fit.likelihood.names:
        return 1.0, 0.0
    at, covariance = fit.likelihood.names.index("it"), best_covariance(fit.likelihood, fit.best)
    error = covariance[at, at] ** 0.5
    return error, covariance[at, fit.likelihood.poi] / error / 2


@pytest.mark.parametrize("name", ["noisy_shift", "noisy_sample"])
def test_noise_is_constrained_only_without_smoothing(fitted, name):
    fits = [fitted(name, seed) for seed in SEEDS]
    changes = [f.precision().total / fitted("", s).precision().total for s, f in enumerate(fits)]
    assert np.median([error_and_impact(fit)[0] for fit in fits]) > 0.95
    assert np.mean([error_and_impact(fit)[0] for fit in fits]) > 0.85
    assert min(changes) > 0.99
    # A sample's overall rate is kept, and so is the noise of that.
    assert np.median(changes) < 1.03
    raw = [error_and_impact(fitted(name, seed, systematic=RAW))[0] for seed in SEEDS[:3]]
    assert np.mean(raw) < 0.5


@pytest.mark.parametrize(
    "name", ["harder_signal", "harder_ttb", "harder_backgrounds", "other_ttbar", "more_signal"]
)
def test_a_planted_effect_keeps_its_impact(fitted, name):
    noisy, exact = (
        np.mean([error_and_impact(fitted(name, seed, flag)) for seed in SEEDS], axis=0)
        for flag in (False, True)
    )
    assert noisy == pytest.approx(exact, rel=0.2)


def test_an_effect_that_is_insignificant_in_thin_regions_is_kept_there(one_fit):
    """With direct tags, the larger alternative signal has few events in most regions."""
    impacts = []
    for seed in SEEDS[:3]:
        found, systematics = simulated("more_signal", seed), {"it": SMOOTHED}
        fit = one_fit(found, "resolved", systematics=systematics, weighting={"enabled": False})
        signal = [one for one in fit.prediction.parts[0].templates if one.sample == "signal"]
        assert min(one.variations.get("it", [[1]])[0][-1] for one in signal) > 1.1
        impacts.append(error_and_impact(fit)[1])
    assert np.abs(impacts) == pytest.approx([np.log(1.2) / 2] * 3, rel=0.2)


@settings(max_examples=8)
@given(
    seed=st.integers(0, 1000),
    touched=st.sets(st.sampled_from(range(len(synthetic.RESOLVED))), min_size=1, max_size=2),
    size=st.floats(0.05, 0.5),
)
def test_only_the_processes_that_it_touches_move(one_fit, seed, touched, size):
    chosen = [synthetic.RESOLVED[number] for number in touched]

    def weights(process, score):
        return (1 + size) * (1 + 0.3 * np.cos(1e4 * score)) if process in chosen else 1.0

    channel = synthetic.channel(REGIONS, synthetic.RESOLVED, 2000, seed, weights={"it_up": weights})
    found = AnalysisHistograms({"resolved": channel})
    (part,) = one_fit(found, "resolved", systematics={"it": SMOOTHED}).prediction.parts
    for number, name in enumerate(["signal", "ttbar", "ttb", "no_hadronic_w"]):
        own = [template for template in part.templates if template.sample == name]
        if number not in touched:
            assert not any("it" in template.variations for template in own)
            continue
        moved = sum(template.yields @ template.variations["it"][0] for template in own)
        assert moved / sum(template.yields.sum() for template in own) == pytest.approx(
            1 + size, rel=0.04
        )


def test_it_stays_on_the_part_of_a_process_that_it_touches(one_fit, fit_files):
    """tt+b is in one process with the rest here, and has most of the bins with many tags."""
    text = """
    General: {Measurement: own}
    Regions: [{Name: all, RegionPath: resolved/patterns, Split: tags, Variable: score}]
    Samples: [{Name: signal, Filter: is_wcb}, {Name: rest}]
    NormFactors: [{Name: mu, Samples: signal}]
    """
    weights = {"it_up": lambda p, s: 1.3 + 0.3 * np.cos(1e4 * s) if p.extra_flavour else 1.0}
    exact = {"it_up": lambda p, s: 1.3 if p.extra_flavour else 1.0}
    factors = []
    for own, systematic in ((weights, SMOOTHED), (exact, RAW)):
        found = AnalysisHistograms({"resolved": synthetic.resolved(EVENTS, weights=own)})
        fit = one_fit(
            found, "own", systematics={"it": systematic}, configurations=fit_files(own=text)
        )
        templates = (t for t in fit.prediction.parts[0].templates if t.name == "rest")
        factors.append(np.concatenate([t.variations["it"][0] for t in templates]) - 1)
    assert factors[1].max() > 20 * factors[1].min()
    assert factors[0] == pytest.approx(factors[1], rel=0.1)


def test_a_thin_channel_leans_on_the_effect_in_the_others(one_fit):
    """An alternative signal is 20% larger, and has only 40 events in the boosted channel."""
    factors = {"boosted": [], "combined": []}
    for seed in range(4):
        channels = {}
        for name, processes, share in (
            ("boosted", synthetic.BOOSTED, 0.02),
            ("resolved", synthetic.RESOLVED, 1),
        ):
            other = replace(
                processes[0], sample="other", total=1.2 * processes[0].total, share=share
            )
            options = {
                "processes": (*processes, other),
                "alternatives": {"it": ("other", "ttbar_cb")},
            }
            channels[name] = getattr(synthetic, name)(2000, seed, weights={}, **options)
        for fit, found in factors.items():
            part = one_fit(
                AnalysisHistograms(channels), fit, systematics={"it": SMOOTHED}
            ).prediction.parts[0]
            (signal,) = (template for template in part.templates if template.sample == "signal")
            found.append(signal.variations["it"][0] @ signal.yields / signal.yields.sum())
    alone, together = (np.abs(np.array(found) - 1.2).mean() for found in factors.values())
    assert together < 0.6 * alone


def test_a_variation_without_noise_is_left_as_it_is(one_fit):
    steps = {"it_up": lambda process, score: np.where(score < 0.6, 0.97, 1.2)}
    found = AnalysisHistograms({"resolved": synthetic.resolved(EVENTS, weights=steps)})
    totals = [
        one_fit(found, "resolved", systematics={"it": systematic}).precision().total
        for systematic in (SMOOTHED, RAW)
    ]
    assert totals[0] == pytest.approx(totals[1], rel=0.02)
