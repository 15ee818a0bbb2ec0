"""A few numbers that stand for each histogram of a file: python histogram_sums.py FILE.zip"""

import json
import sys

import numpy as np

import vcb_coffea as vcb


def sums_of(histogram):
    """The plain sum, one that also tells where each value is, and the number of hidden bins."""
    values, variances = histogram.values().ravel(), histogram.variances()
    return {
        "axes": [f"{axis.name} {axis.size}" for axis in histogram.axes],
        "sums": [
            float(np.nansum(values)),
            float(np.nansum(values * np.arange(values.size))),
            0.0 if variances is None else float(np.nansum(variances)),
            int(np.isnan(values).sum()),
        ],
    }


def sums_in(histograms):
    return {
        f"{channel_name}/{name}": sums_of(histogram)
        for channel_name, channel in histograms.channels.items()
        for name, histogram in channel.items()
    }


if __name__ == "__main__":
    found = sums_in(vcb.AnalysisHistograms.load(sys.argv[1]))
    lines = (f"{json.dumps(name)}: {json.dumps(sums)}" for name, sums in found.items())
    print("{\n" + ",\n".join(lines) + "\n}")
