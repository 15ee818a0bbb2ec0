"""The paper's published yields, sent through the same workspaces and fits as our own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import hist
import numpy as np

from vcb_coffea.config.fit import FitSettings
from vcb_coffea.histograms import layout
from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.histograms.layout import Array, AxisLayout, category_axis, filled
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.report.page import write_report
from vcb_coffea.results.results import Results
from vcb_coffea.statistics.study import run_fits
from vcb_coffea.wcb.paper import published

CAVEATS = [
    "Yields from Table C1 of arXiv:2503.00118, with no simulation statistics.",
    "The flavour-tagging terms are inputs tuned to the paper: that column, the totals and the "
    "combination are not reproduced.",
]
# Table C1's columns. Their thresholds are not given, so each region is one bin of made-up edges.
_TRUTH = [
    {"is_wcb": is_wcb, "has_hadronic_w": category != "qcd", "category": category}
    | {"extra_flavour": 0, "tops": 0}
    for is_wcb, category in ((True, "w_qq"), (False, "top_bc"), (False, "non"), (False, "qcd"))
]
_THRESHOLDS = {"d_bc": 0, "boosted_score": 0.5, "resolved_score": 0}


def _channel(
    regions: Mapping[str, layout.RegionLayout], yields: Array, log_kappas: Mapping[str, Array]
) -> ChannelHistograms:
    """`yields` are process × cell of the first region, at the paper's luminosity."""
    names = [layout.NOMINAL, *(f"{layout.FLAVOUR_TAG_PREFIX}tuned_{n}_up" for n in log_kappas)]
    factors = np.exp([np.zeros(yields.shape[1]), *log_kappas.values()])
    values = yields[:, None, None] / published.LUMINOSITY * factors * np.full((2, 1, 1), 0.5)
    variations, (name, region) = category_axis("variation", names), next(iter(regions.items()))
    truths = category_axis("truth", [layout.truth_name(one) for one in _TRUTH])
    axes = truths, category_axis("split", layout.SPLITS), variations
    sample = category_axis("dataset", ["paper"])
    steps = (
        hist.axis.Boolean(name="is_wcb"),
        category_axis("category", []),
        category_axis("step", []),
    )
    entries = {
        layout.entry_name(name, "direct", "paper"): region.histogram(
            values, *axes, variances=0 * values
        ),
        "before_tagging": filled(
            (sample, category_axis("method", layout.METHODS), variations), np.ones((2, len(names)))
        ),
        "cutflow": hist.Hist(sample, *steps, storage=hist.storage.Weight()),
    }
    described = layout.ChannelLayout(
        regions=dict(regions), variations=tuple(names), tuning_fraction=0.5
    )
    return ChannelHistograms(entries, described)


def _region(
    d_bc: tuple[float, ...], score: tuple[float, ...], *tags: AxisLayout
) -> layout.RegionLayout:
    first = AxisLayout(name="d_bc", label="D_bc", kind="observable", edges=d_bc)
    last = AxisLayout(name="score", label="Paper's selection", kind="score", edges=score)
    return layout.RegionLayout(label="", axes=(first, *tags, last))


def paper_histograms() -> AnalysisHistograms:
    signal_region = np.array(published.BOOSTED_SIGNAL_REGION)
    # Only exclusive regions give Table 1, though the text has one include the other.
    calibration = np.array(published.PAST_D_BC) - signal_region
    boosted = _channel(
        {"candidates": _region((0, 1), (0, 0.5, 1))},
        np.column_stack([calibration, signal_region]),
        {"shared": np.array([0, published.TUNED_LOG_KAPPA["boosted"]])},
    )
    size, correlation = published.TUNED_LOG_KAPPA["resolved"], published.TUNED_CORRELATION
    sizes = {"shared": size * correlation, "resolved": size * np.sqrt(1 - correlation**2)}
    apart, overlap = (
        published.RESOLVED_SHARE_WITHOUT_OVERLAP,
        (layout.NO_CANDIDATE, layout.OUTSIDE_WINDOW, 1),
    )
    no_tags = AxisLayout(name="tags", label="", kind="tags", categories=("any",))
    resolved = _channel(
        {"three_tags": _region(overlap, (0, 1)), "patterns": _region(overlap, (0, 1), no_tags)},
        np.outer(published.RESOLVED_SIGNAL_REGION, [apart, 1 - apart]),
        {name: np.full(2, one) for name, one in sizes.items()},
    )
    return AnalysisHistograms({"boosted": boosted, "resolved": resolved})


def fit_paper(out: Path, settings: FitSettings | None = None) -> Results:
    """The counting fits of the paper's yields, with their workspaces in `out`."""
    settings = settings or FitSettings()
    off = {"enabled": False}
    fixed = {"thresholds": _THRESHOLDS, "measurement": off, "weighting": off}
    results = run_fits(
        paper_histograms(), FitSettings.model_validate(settings.model_dump() | fixed), out
    )
    # What describes the made-up edges goes.
    emptied: dict[str, Any] = {n: {} for n in ("thresholds", "quoted_on", "tagging", "impacts")}
    emptied |= {name: [] for name in ("scores", "efficiencies", "distributions")}
    bins = [
        one.model_copy(update={"d_bc": None, "score": None, "spans": {}}) for one in results.bins
    ]
    provenance = {"yields": "arXiv:2503.00118, Table C1", "fit": settings.model_dump(mode="json")}
    described = {"bins": bins, "caveats": CAVEATS, "provenance": provenance, "energy": 13.0}
    return results.model_copy(update=emptied | described)


def run_paper(out: Path, settings: FitSettings | None = None) -> Results:
    """Write results.json, report.html and the workspaces for the paper's yields."""
    results = fit_paper(out, settings)
    write_report(results, out)
    results.save(out / "results.json")
    return results
