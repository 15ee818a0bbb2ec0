"""From a jet's TRefArray to the positions of its constituents among the event's candidates."""

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.lists import Indices, Lists, flat_indices, offsets_of

ID_BITS = 24
"""The rest of a ROOT unique ID numbers the process that wrote it."""
BYTE_COUNT_FLAG = 0x40000000

# An unnamed TRefArray is stored as a byte count (4), versions and TObject (12), an empty name
# (1), its size (4), a lower bound and a process number (6), and 4 bytes for each reference.
_SIZE_AT = 17
_HEADER_BYTES = 27


def _numbers(data: NDArray[np.uint8], at: Indices) -> Indices:
    """The big-endian 32-bit numbers that start at some bytes."""
    return np.asarray(data[at[:, None] + np.arange(4)].view(">u4")[:, 0], dtype=np.int64)


def parse_references(raw: Lists, event: Indices, index: Indices) -> Lists:
    """The identifiers of some jets, given each event's bytes. Raises ValueError on others."""
    at = raw.starts[event]
    end = at + raw.counts[event]
    sizes = np.zeros_like(at)
    # Each array's header says where the next begins, so step through an event's jets in turn.
    for position in range(index.max(initial=-1) + 1):
        jets = np.flatnonzero(index >= position)
        header = at[jets] + 4 * sizes[jets]
        at[jets] = header + _HEADER_BYTES
        if (at[jets] > end[jets]).any():
            raise ValueError("fewer arrays than jets")
        sizes[jets] = _numbers(raw.values, header + _SIZE_AT)
        stated = _numbers(raw.values, header) - BYTE_COUNT_FLAG
        following = at[jets] + 4 * sizes[jets]
        if ((following > end[jets]) | (following != header + 4 + stated)).any():
            raise ValueError("wrong byte count")
    identifiers = raw.values[flat_indices(at, 4 * sizes)].view(">u4").astype(np.int64)
    return Lists(offsets_of(sizes)[:-1], sizes, identifiers)


def resolve_references(wanted: Indices, event: Indices, ids: Lists) -> Indices:
    """For each wanted identifier, its position in its event's list of `ids`, or -1."""

    def keys(events: Indices, identifiers: Indices) -> Indices:
        """Identifiers repeat across events."""
        return np.asarray(events << ID_BITS | identifiers & (2**ID_BITS - 1))

    events = np.unique(event)
    counts = ids.counts[events]
    owner, position = np.repeat(events, counts), flat_indices(np.zeros_like(counts), counts)
    # The extra key, past any real one, is where a search for an absent identifier may end.
    known = np.append(keys(owner, ids.at(owner, position)), np.iinfo(np.int64).max)
    order = np.argsort(known)
    asked = keys(event, wanted)
    found = order[np.searchsorted(known[order], asked)]
    return np.where(known[found] == asked, np.append(position, -1)[found], -1)
