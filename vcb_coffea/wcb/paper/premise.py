"""The calibration's premise: that the D_bc efficiency does not depend on the classifier score."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from vcb_coffea.histograms.channel import ChannelHistograms
from vcb_coffea.results.records import Efficiency
from vcb_coffea.statistics.binning.axes import axis_of
from vcb_coffea.statistics.model.binned import Binned
from vcb_coffea.statistics.model.model import Model
from vcb_coffea.wcb.paper.summaries import past_thresholds

BINS = 5


def efficiencies(model: Model, channel: ChannelHistograms, part: Binned) -> Iterator[Efficiency]:
    """For each of the entry's Premise, from direct tagging.

    Bins hold like shares of the events, with one more edge where the signal region starts.
    """
    entry = part.entry
    if not entry.Premise or not part.bins[-1].cells.any():
        return
    first, second = entry.Thresholds
    (axis, index), past = axis_of(entry, part.layout, second), past_thresholds(part)[first]
    fine, cut = np.array(axis.edges), index[part.bins[-1].cells].min()
    sums = {process: np.zeros((2, part.layout.cells)) for process in entry.Premise}
    for sample in (name for name in channel.samples if name not in channel.layout.apart):
        for labels, *both in channel.parts(entry.region, "direct", sample):
            for process, condition in entry.Premise.items():
                if model.meets(condition, labels):
                    sums[process] += np.array(both)[:, :, 0].sum(axis=1)
    for process, own in sums.items():
        by_score = np.array([np.bincount(index, row) for row in (*own, *own * past)])
        if not (by_score[0].sum() > 0 and by_score[1].sum() > 0):
            continue
        shares = np.append(0, by_score[0].cumsum()) / by_score[0].sum()
        inner = np.abs(shares[:, None] - np.arange(1, BINS) / BINS).argmin(axis=0)
        kept = np.unique([0, *inner, cut, len(fine) - 1])
        total, variance, passed, passed_variance = np.add.reduceat(by_score, kept[:-1], axis=1)

        filled = total > 0
        total = np.where(filled, total, 1)
        value, mean = passed / total, by_score[2].sum() / by_score[0].sum()
        # The binomial error at the mean efficiency, which an empty bin does not shrink to zero.
        share = min(passed_variance.sum() / variance.sum(), 1)
        error = np.sqrt(variance * ((1 - mean) ** 2 * share + mean**2 * (1 - share))) / total
        tested = filled & (error > 0)
        chi2 = (((value - mean)[tested] / error[tested]) ** 2).sum()
        yield Efficiency(
            process=process,
            d_bc=(part.bins[-1].span(part.layout, first) or (0.0,))[0],
            edges=fine[kept].tolist(),
            values=[v if ok else None for v, ok in zip(value, filled, strict=True)],
            errors=[e if ok else None for e, ok in zip(error, filled, strict=True)],
            p_value=chdtrc(tested.sum() - 1, chi2) if tested.sum() > 1 else None,
        )
