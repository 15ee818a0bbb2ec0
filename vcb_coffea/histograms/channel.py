"""One processor's histograms, summed over all chunks."""

import copy
import zlib
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from functools import cached_property
from typing import Any

import hist
import numpy as np

from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.histograms.layout import (
    FLAVOUR_TAG_PREFIX,
    METHODS,
    NOMINAL,
    SPLITS,
    Array,
    ChannelLayout,
    Labels,
    Method,
    category_axis,
    entry_name,
    labels_of,
)


class Entries(MutableMapping[str, hist.Hist]):
    """Histograms by name, of which the large ones stay compressed until they are read."""

    def __init__(self, entries: Mapping[str, Any] | None = None) -> None:
        held = entries._held if isinstance(entries, Entries) else entries
        self._held: dict[str, hist.Hist | Callable[[], hist.Hist]] = dict(held or {})

    def __getitem__(self, name: str) -> hist.Hist:
        held = self._held[name]
        return held if isinstance(held, hist.Hist) else held()

    def __setitem__(self, name: str, histogram: hist.Hist) -> None:
        self._held[name] = histogram

    def __delitem__(self, name: str) -> None:
        del self._held[name]

    def __contains__(self, name: object) -> bool:
        return name in self._held

    def __iter__(self) -> Iterator[str]:
        return iter(self._held)

    def __len__(self) -> int:
        return len(self._held)

    def compress(self, name: str) -> None:
        histogram = self[name]
        # A histogram's own axes would keep all of it in memory.
        axes, storage = copy.deepcopy(tuple(histogram.axes)), histogram.storage_type
        packed = zlib.compress(np.asarray(histogram.view(flow=True)).tobytes(order="F"), 1)

        def unpack() -> hist.Hist:
            unpacked = hist.Hist(*axes, storage=storage())
            view = np.asarray(unpacked.view(flow=True))
            content = np.frombuffer(zlib.decompress(packed), view.dtype)
            view[...] = content.reshape(view.shape, order="F")
            return unpacked

        self._held[name] = unpack


class ChannelHistograms(Mapping[str, hist.Hist]):
    """A mapping of `hist.Hist` by name.

    It has `cutflow`, `before_tagging`, each control plot, and whatever else the processor
    returned. `direct`, `weighted` and `observed` are those of its first region, and `REGION/direct`
    and so on those of any other. They are put together when they are asked for, and can be large.
    """

    def __init__(self, entries: Mapping[str, hist.Hist], layout: ChannelLayout) -> None:
        self.entries, self.layout = Entries(entries), layout
        """The histograms as they are filled and stored, which `histograms.layout` lists."""

    @cached_property
    def _views(self) -> dict[str, tuple[str, str]]:
        views: dict[str, tuple[str, str]] = {}
        for position, (name, region) in enumerate(self.layout.regions.items()):
            prefix = f"{name}/" if position or region.is_control_plot else ""
            views[name if region.is_control_plot else f"{prefix}direct"] = name, "direct"
            if region.is_weighted:
                views[f"{prefix}weighted"] = name, "weighted"
            if entry_name(name, "observed") in self.entries:
                views[f"{prefix}observed"] = name, "observed"
        return views

    @property
    def plain_names(self) -> list[str]:
        """Of the entries that belong to no region."""
        prefixes = tuple(f"{region}/" for region in self.layout.regions)
        return [name for name in self.entries if not name.startswith(prefixes)]

    def __iter__(self) -> Iterator[str]:
        return iter([*self._views, *self.plain_names])

    def __len__(self) -> int:
        return len(self._views) + len(self.plain_names)

    def __contains__(self, name: object) -> bool:
        return name in self._views or name in self.plain_names

    def __getitem__(self, name: str) -> hist.Hist:
        if name not in self._views:
            return self.entries[name]
        region, kind = self._views[name]
        if kind == "observed":
            return self.entries[entry_name(region, kind)]
        return self.by_sample(region, "direct" if kind == "direct" else "weighted")

    def one_sample_at_a_time(self) -> Iterator[tuple[str, hist.Hist]]:
        """The same as `items`, but with a name repeated for each sample, which saves memory."""
        for name in self:
            region, kind = self._views.get(name, ("", ""))
            for method in METHODS:
                if kind == method:
                    yield from ((name, self.by_sample(region, method, [s])) for s in self.samples)
            if kind not in METHODS:
                yield name, self[name]

    @property
    def samples(self) -> list[str]:
        """The simulated ones."""
        return list(self.entries["cutflow"].axes["dataset"]) if "cutflow" in self.entries else []

    def parts(
        self, region: str, method: Method, sample: str
    ) -> Iterator[tuple[Labels, Array, Array]]:
        """For each truth label of a sample, yields and variances as split × variation × cell.

        The variances are those of direct tagging, and otherwise zero.
        """
        if (name := entry_name(region, method, sample)) not in self.entries:
            return
        stored = self.entries[name]
        own = list(stored.axes["variation"])
        columns = [own.index(n if n in own else NOMINAL) for n in self.layout.variations]
        scale, shape = self._kept_yield(sample, method)[:, None], (*stored.shape[:3], -1)
        values = stored.values().reshape(shape)
        variances = stored.variances().reshape(shape) if method == "direct" else 0 * values
        for truth, sums, squares in zip(stored.axes["truth"], values, variances, strict=True):
            yield labels_of(truth, sample), sums[:, columns] * scale, squares[:, columns] * scale**2

    def _kept_yield(self, sample: str, method: Method) -> Array:
        """Factors with which flavour tagging leaves a sample's yield before tagging as it is."""
        before = self.entries["before_tagging"]
        sums = before.values()[before.axes["dataset"].index(sample), METHODS.index(method)]
        is_tagging = [name.startswith(FLAVOUR_TAG_PREFIX) for name in before.axes["variation"]]
        scale: Array = np.divide(sums[0], sums, np.ones_like(sums), where=(sums != 0) & is_tagging)
        return scale

    def by_sample(self, region: str, method: Method, samples: list[str] | None = None) -> hist.Hist:
        """With the axes dataset, is_wcb, category, split, variation, and the region's own."""
        layout, samples = self.layout.regions[region], samples or self.samples
        categories = list(self.entries["cutflow"].axes["category"] if samples else CATEGORIES)
        axes = (
            category_axis("dataset", samples, growth=True),
            hist.axis.Boolean(name="is_wcb"),
            category_axis("category", categories),
            category_axis("split", SPLITS),
            category_axis("variation", self.layout.variations),
        )
        sums = np.zeros((2, *(axis.size for axis in axes), layout.cells))
        for row, sample in enumerate(samples):
            for labels, values, variances in self.parts(region, method, sample):
                place = row, int(labels["is_wcb"]), categories.index(str(labels["category"]))
                sums[0][place] += values
                if method == "direct":
                    sums[1][place] += variances
        return layout.histogram(sums[0], *axes, variances=sums[1] if method == "direct" else None)

    def observed(self, region: str) -> Array | None:
        """Counts of data in each cell, which are NaN where it is blind."""
        name = entry_name(region, "observed")
        return self.entries[name].values().ravel() if name in self.entries else None
