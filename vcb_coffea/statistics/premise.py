"""The calibration's premise: that the D_bc efficiency does not depend on the classifier score."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from vcb_coffea.statistics.channel import Channel, box_of
from vcb_coffea.statistics.records import Efficiency
from vcb_coffea.statistics.regions import Bin
from vcb_coffea.statistics.summaries import nominal_sums

BINS = 5
#: (is_wcb, category). Signal whose W candidate is not the W has a low score and fails D_bc, so
#: only the matched signal can be expected to be flat.
GROUPS = {"top_bc": (0, "top_bc"), "signal, W matched": (1, "w_qq"), "signal, all": (1, None)}


def efficiencies(channel: Channel, luminosity: float) -> Iterator[Efficiency]:
    """From direct tagging, as weighting assumes the premise.

    Bins hold like shares of the events, with one more edge where the signal region starts.
    """
    direct, fine = channel.histograms["direct"], channel.histograms.score_edges
    region = box_of(channel.bins(luminosity)[-1])
    d_bc, cut = region.d_bc, np.searchsorted(fine, region.score[0])
    sums = np.array(
        [
            nominal_sums(direct, values, one).sum(axis=0)
            for one in (Bin("all"), Bin("past", d_bc))
            for values in (direct.values(), direct.variances())
        ]
    )
    for process, (is_wcb, category) in GROUPS.items():
        wanted = [category in (name, None) for name in direct.axes["category"]]
        by_score = sums[:, is_wcb, wanted].sum(axis=1)
        if not by_score[0].sum() > 0:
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
            d_bc=d_bc[0],
            edges=fine[kept].tolist(),
            values=[v if ok else None for v, ok in zip(value, filled, strict=True)],
            errors=[e if ok else None for e, ok in zip(error, filled, strict=True)],
            p_value=chdtrc(tested.sum() - 1, chi2) if tested.sum() > 1 else None,
        )
