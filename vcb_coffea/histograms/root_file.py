"""Histograms as a ROOT file, whose histograms have at most three axes."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path

import hist
import uproot

from vcb_coffea.histograms.channel import ChannelHistograms

_MAX_AXES = 3


def _folder_name(axis: hist.axis.AxesMixin, index: int) -> str:
    value = axis[index]
    if isinstance(value, str):
        # Percent-encoded, as ROOT gives these characters a meaning in paths.
        return re.sub(r"[/:;%]", lambda match: f"%{ord(match[0]):02X}", value)
    return f"{axis.name}_{index}"


def _slices(histogram: hist.Hist) -> Iterator[tuple[list[str], hist.Hist]]:
    """The leading axes become folders. Slices with nothing in them are left out."""
    if "split" in histogram.axes.name:
        histogram = histogram[{"split": sum}]
    leading = histogram.axes[:-_MAX_AXES]
    values = histogram.values()
    for index in product(*(range(len(axis)) for axis in leading)):
        if not leading:
            yield [], histogram
        elif values[index].any():
            part = hist.Hist(*histogram.axes[-_MAX_AXES:], storage=histogram.storage_type())
            part.view(flow=True)[...] = histogram.view(flow=True)[
                tuple(i + axis.traits.underflow for i, axis in zip(index, leading, strict=True))
            ]
            yield [_folder_name(axis, i) for axis, i in zip(leading, index, strict=True)], part


def to_root(channels: Mapping[str, ChannelHistograms]) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "histograms.root"
        with uproot.recreate(path) as file:
            for channel, histograms in channels.items():
                # uproot rewrites a folder's index at each call, so folders are written whole.
                for name, histogram in histograms.one_sample_at_a_time():
                    file.update(
                        {"/".join([channel, name, *at]): part for at, part in _slices(histogram)}
                    )
        return path.read_bytes()
