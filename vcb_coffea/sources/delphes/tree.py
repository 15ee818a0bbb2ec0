"""Leaves from a ROOT tree, decompressing only the baskets that hold wanted events."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
import uproot
from numpy.typing import NDArray

from vcb_coffea.errors import BadFileError, InputError
from vcb_coffea.lists import Indices, Lists
from vcb_coffea.sources.base import open_root, reading
from vcb_coffea.sources.delphes.baskets import read_baskets
from vcb_coffea.sources.delphes.branches import CANDIDATES, SOFT_DROP, TREE
from vcb_coffea.sources.delphes.deferred import described, read_tree
from vcb_coffea.sources.delphes.references import BYTE_COUNT_FLAG, parse_references

# libdeflate gives the same bytes as zlib, in about half the time.
uproot.ZLIB.library = "deflate"

BLOCK_BYTES = 40 * 2**20
"""One leaf of each big collection adds up to this in a block, which bounds a worker's memory."""
MAX_BLOCK_EVENTS = 10_000
OVERLAPPING_BLOCK_EVENTS = 1000
"""To have one to read while a server works, a chunk is cut into four blocks, or into fewer of about
this size: each costs a round trip and as much time as 200 events."""

# Spelled out, since uproot would parse every class description in the file to find it.
_LORENTZ_VECTOR = np.dtype([("byte_count", ">u4"), ("headers", "V28"), ("components", ">f8", 4)])
_FIVE_VECTORS = np.dtype((np.void, 5 * _LORENTZ_VECTOR.itemsize))


@contextmanager
def open_tree(url: str) -> Iterator[Any]:
    with open_root(url) as file:
        with reading(url):
            tree = read_tree(file, TREE)
        if tree is None:
            raise BadFileError(f"{url}: has no tree named {TREE}")
        yield tree


def leaves_of(tree: Any) -> dict[str, Any]:
    """The branch of each `Collection.Leaf`."""
    return {leaf.name: leaf for branch in tree.branches for leaf in branch.branches}


def open_blocks(url: str, start: int = 0, stop: int | None = None) -> Iterator["TreeLeaves"]:
    """A file's entries from `start` up to `stop`, as at least one block of bounded size."""
    with blocks_of(url, start, stop) as blocks:
        yield from blocks


@contextmanager
def blocks_of(
    url: str, start: int, stop: int | None, overlapping: bool = False
) -> Iterator[list["TreeLeaves"]]:
    """The same as a list. Blocks that are `overlapping` are smaller, as two are held at once."""
    with open_tree(url) as tree:
        stop = tree.num_entries if stop is None else stop
        if not 0 <= start <= stop <= tree.num_entries:
            raise InputError(f"{url}: has {tree.num_entries} entries, so no {start} to {stop}")
        branches = leaves_of(tree)
        big = [branches[name] for name in ("Particle.PID", f"{CANDIDATES}.PT") if name in branches]
        with reading(url):
            total_bytes = sum(described(branch).member("fTotBytes") for branch in big)
        size = min(MAX_BLOCK_EVENTS, BLOCK_BYTES * tree.num_entries // max(total_bytes, 1))
        if overlapping:
            size = min(size // 2, max(OVERLAPPING_BLOCK_EVENTS, -(-(stop - start) // 4)))
        n_blocks = max(1, -(-(stop - start) // max(size, 1)))
        edges = np.linspace(start, stop, n_blocks + 1).round().astype(int).tolist()
        yield [TreeLeaves(url, branches, first, last) for first, last in pairwise(edges)]


class TreeLeaves:
    """Valid until `open_blocks` or `blocks_of` ends, which closes the file."""

    def __init__(self, url: str, branches: dict[str, Any], start: int, stop: int) -> None:
        self.url = url
        self.first_entry = start
        self.names: Collection[str] = branches
        self._branches = branches
        self._entries = np.arange(start, stop)

    def __len__(self) -> int:
        return len(self._entries)

    def head(self, entries: int) -> "TreeLeaves":
        """The file's first entries, wherever this block is."""
        in_file = self._branch(next(iter(self._branches))).num_entries
        return TreeLeaves(self.url, self._branches, 0, min(entries, in_file))

    def read(self, name: str, events: Indices | None = None) -> Lists:
        layout = self._branch(name).interpretation
        if type(getattr(layout, "content", None)) is not uproot.AsDtype or layout.header_bytes:
            raise InputError(f"{self.url}: {name} is not stored as Delphes stores it")
        stored = layout.content.from_dtype
        return self._lists(name, events, stored, stored.newbyteorder("="))

    def references(self, collection: str, event: Indices, index: Indices) -> Lists:
        name, byte = f"{collection}.Constituents", np.dtype(np.uint8)
        try:
            return parse_references(self._lists(name, event, byte, byte), event, index)
        except ValueError as error:
            raise InputError(f"{self.url}: {name} does not hold a TRefArray a jet") from error

    def soft_drop(self, collection: str, event: Indices, index: Indices) -> NDArray[np.float64]:
        name = f"{collection}.{SOFT_DROP}"
        chosen = self._lists(name, event, _FIVE_VECTORS, _FIVE_VECTORS).at(event, index)
        first = chosen.view(_LORENTZ_VECTOR)[::5]
        if (first["byte_count"] != BYTE_COUNT_FLAG + _LORENTZ_VECTOR.itemsize - 4).any():
            raise InputError(f"{self.url}: {name} does not hold five TLorentzVectors a jet")
        return first["components"].astype(np.float64)

    def _branch(self, name: str) -> Any:
        if name not in self._branches:
            raise InputError(f"{self.url}: lacks the branch {name}")
        with reading(self.url):
            return described(self._branches[name])

    def _lists(
        self, name: str, events: Indices | None, stored: np.dtype[Any], native: np.dtype[Any]
    ) -> Lists:
        branch = self._branch(name)
        with reading(self.url):
            edges = np.asarray(branch.entry_offsets, dtype=np.int64)
            basket_of = np.searchsorted(edges, self._entries, side="right") - 1
            numbers = np.unique(basket_of if events is None else basket_of[events])
            bounds = np.zeros((2, len(self)), dtype=np.int64)  # of each entry, in its basket
            moved = np.zeros(len(self), dtype=np.int64)
            most_bytes, baskets = read_baskets(self.url, branch, numbers)
            values, filled = np.empty(most_bytes // stored.itemsize, native), 0
            for number, basket in zip(numbers.tolist(), baskets, strict=True):
                # The basket's entries that are in this block, counted from the block's first.
                shift, end = (edges[number : number + 2] - self.first_entry).tolist()
                first, last = max(shift, 0), min(end, len(self))
                offsets = basket.offsets[first - shift : last - shift + 1]
                part = basket.data[offsets[0] : offsets[-1]].view(stored)
                values[filled : filled + len(part)] = part
                bounds[0, first:last], bounds[1, first:last] = offsets[:-1], offsets[1:]
                moved[first:last] = filled * stored.itemsize - int(offsets[0])
                filled += len(part)
        starts, stops = (bounds + moved) // stored.itemsize
        return Lists(starts, stops - starts, values[:filled])
