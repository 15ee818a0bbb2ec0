"""What the histograms say beside the fits: cutflow, scores, impacts and blind spots."""

from collections.abc import Iterator
from typing import Any

import hist
import numpy as np

from vcb_coffea.histograms.layout import NOMINAL
from vcb_coffea.statistics.channel import Channel, box_of
from vcb_coffea.statistics.interpolation import Array
from vcb_coffea.statistics.records import CutflowEntry, ScoreDistribution
from vcb_coffea.statistics.regions import FLAVOUR_TAG, Bin


def nominal_sums(histogram: hist.Hist, values: Any, one: Bin | None = None) -> Array:
    """A yields histogram's values or variances as sample × is_wcb × category × score."""
    planes = values[:, :, :, :, histogram.axes["variation"].index(NOMINAL)].sum(axis=3)
    box = box_of(one or Bin("all"))
    in_d, in_score = (
        (histogram.axes[name].centers > low) & (histogram.axes[name].centers < high)
        for name, (low, high) in (("d_bc", box.d_bc), ("score", box.score))
    )
    summed: Array = planes[:, :, :, in_d].sum(axis=3) * in_score
    return summed


def cutflow(channel: Channel, luminosity: float) -> Iterator[CutflowEntry]:
    """The processor's steps, then the counting fit's cuts, all with direct tagging."""
    steps: list[tuple[str, hist.Hist, Array, Array]] = []
    if (flow := channel.histograms.get("cutflow")) is not None:
        for index, step in enumerate(flow.axes["step"]):
            steps.append((step, flow, flow.values()[..., index], flow.variances()[..., index]))
    direct, signal_region = channel.histograms["direct"], channel.bins(luminosity)[-1]
    cuts = {"d_bc": Bin("past", signal_region.d_bc)} if signal_region.d_bc else {}
    for step, one in (cuts | {"classifier": signal_region}).items():
        sums = [
            nominal_sums(direct, v, one).sum(axis=3) for v in (direct.values(), direct.variances())
        ]
        steps.append((step, direct, sums[0], sums[1]))
    for step, source, values, variances in steps:
        for sample, is_wcb, category in np.argwhere(variances > 0).tolist():
            yield CutflowEntry(
                channel=channel.name,
                step=step,
                sample=source.axes["dataset"][sample],
                is_wcb=bool(is_wcb),
                category=source.axes["category"][category],
                events=values[sample, is_wcb, category] * luminosity,
                error=np.sqrt(variances[sample, is_wcb, category]) * luminosity,
            )


def score_distributions(channel: Channel, luminosity: float) -> Iterator[ScoreDistribution]:
    """By truth category in the boosted channel, and by sample in the resolved one."""
    histogram, fine = channel.histograms[channel.method], channel.histograms.score_edges
    kept = np.unique(np.abs(fine[:, None] - np.linspace(0, 1, 21)).argmin(axis=0))
    signal_region = channel.bins(luminosity)[-1]
    views = {"Resolved": Bin("all")}
    if d_bc := signal_region.d_bc:
        views = {
            "Boosted, before D_bc": Bin("all"),
            f"Boosted, D_bc ≥ {d_bc[0]:.4g}": Bin("past", d_bc),
        }
    for title, one in views.items():
        sums = nominal_sums(histogram, histogram.values(), one) * luminosity
        sums = np.add.reduceat(sums, kept[:-1], axis=3)
        names = histogram.axes["category" if d_bc else "dataset"]
        backgrounds = zip(names, sums[:, 0].sum(axis=0 if d_bc else 1), strict=True)
        yield ScoreDistribution(
            title=title,
            luminosity=luminosity,
            edges=fine[kept].tolist(),
            backgrounds={name: row.tolist() for name, row in backgrounds if row.any()},
            signal=sums[:, 1].sum(axis=(0, 1)).tolist(),
            threshold=box_of(signal_region).score[0],
        )


def impacts(channel: Channel, luminosity: float) -> dict[str, float]:
    """The relative rise of the signal region's background for each flavour-tagging source."""
    regions = channel.regions(channel.bins(luminosity)[-1:], channel.split("count"))
    background = regions.nominal[1:]
    return {
        name: float((background * up[1:]).sum() / background.sum() - 1)
        for name, (up, _) in regions.variations.items()
        if name.startswith(FLAVOUR_TAG)
    }


def blind_spots(channel: Channel, luminosity: float) -> Iterator[str]:
    """Backgrounds with no simulated event in the signal region, though one would matter.

    No simulation error can show that: an empty sum has no variance.
    """
    direct, used = channel.histograms["direct"], channel.histograms[channel.method]
    inside = nominal_sums(used, used.values(), channel.bins(luminosity)[-1])[:, 0].sum(axis=(1, 2))
    total, variance = (
        nominal_sums(direct, values)[:, 0].sum(axis=(1, 2))
        for values in (direct.values(), direct.variances())
    )
    for index, sample in enumerate(direct.axes["dataset"]):
        if total[index] <= 0 or inside[used.axes["dataset"].index(sample)] != 0:
            continue
        weight = variance[index] / total[index]
        if weight > 0.1 * inside.sum():
            yield (
                f"Sample {sample} has no simulated event in the {channel.name} signal region and "
                f"counts as zero there. At {luminosity:g}/fb, one of its events weighs "
                f"{weight * luminosity:.1f}, and the region's background is "
                f"{inside.sum() * luminosity:.1f}."
            )
