"""The demo's nominal yields, and how they differ from those of release 0.2.0.

`python demo_yields.py OUT/histograms.zip` prints them, as they are pinned.
"""

import json
import sys
from pathlib import Path

import numpy as np

import vcb_coffea as vcb

PINNED = Path(__file__).parent / "data/release_0_2_0/demo_yields.json"
# As shares of a sample's yield in the histogram. Counting is exact but for an event whose tagger
# score rounds across a threshold. Networks train differently on each kind of CPU.
COUNTED, WEIGHTED, SCORED = 1e-3, 0.01, 0.03
# What networks make of the other samples' few events moves by up to a tenth with the CPU.
LARGE_SAMPLES = ("ttbar", "ttbar_cb")


def nominal_yields(histograms):
    """Each sample's yield at 1/fb, along each axis of each histogram."""
    found = {}
    for channel_name, channel in histograms.channels.items():
        for name, histogram in channel.items():
            if name in ("before_tagging", "slice_totals"):
                continue
            if name != "cutflow":
                histogram = histogram[{"variation": "nominal"}]
            for axis in histogram.axes.name[1:]:
                rows = histogram.project("dataset", axis).values()
                for sample, row in zip(histogram.axes["dataset"], rows, strict=True):
                    found[f"{channel_name} {name} {axis} {sample}"] = row
    return found


def differences(histograms):
    """By name, the largest difference of a running sum, in units of what is allowed."""
    now, found = nominal_yields(histograms), {}
    for key, pinned in json.loads(PINNED.read_text()).items():
        _, name, axis, _ = key.split()
        allowed = SCORED if axis == "score" else WEIGHTED if "weighted" in name else COUNTED
        largest = np.abs(np.cumsum(now[key] - pinned)).max()
        found[key] = largest / (allowed * (np.abs(pinned).sum() or 1))
    return found


def _is_pinned(key):
    """A control plot's truth labels repeat those of the regions."""
    _, name, axis, sample = key.split()
    if sample not in LARGE_SAMPLES and (axis == "score" or "weighted" in name):
        return False
    is_region = name.endswith(("direct", "weighted"))
    return is_region or axis not in ("is_wcb", "category", "split")


if __name__ == "__main__":
    yields = nominal_yields(vcb.AnalysisHistograms.load(sys.argv[1]))
    lines = (
        f'"{key}": [{", ".join(f"{value:.7g}" for value in row)}]'
        for key, row in yields.items()
        if _is_pinned(key)
    )
    print("{\n" + ",\n".join(lines) + "\n}")
