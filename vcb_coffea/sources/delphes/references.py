"""From a jet's TRefArray to the positions of its constituents among the event's candidates."""

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.sources.delphes.compiled import compiled
from vcb_coffea.sources.delphes.leaves import Indices

ID_BITS = 0xFFFFFF
"""The rest of a ROOT unique ID numbers the process that wrote it."""

# An unnamed TRefArray is stored as a byte count (4), versions and TObject (12), an empty name
# (1), its size (4), a lower bound and a process number (6), and 4 bytes for each reference.
_SIZE_AT = 17
_HEADER_BYTES = 27
_BYTE_COUNT_FLAG = 0x40000000


@compiled
def _big_endian(data: NDArray[np.uint8], at: int) -> int:
    value = 0
    for byte in range(4):
        value = value << 8 | int(data[at + byte])
    return value


@compiled
def parse_references(
    starts: Indices, counts: Indices, data: NDArray[np.uint8], event: Indices, index: Indices
) -> tuple[Indices, Indices, Indices]:
    """Starts, counts and identifiers for the chosen jets, given each event's raw bytes."""
    first_byte = np.empty(len(event), np.int64)
    sizes = np.empty(len(event), np.int64)
    for jet in range(len(event)):
        at = starts[event[jet]]
        end = at + counts[event[jet]]
        for _ in range(index[jet] + 1):
            if at + _HEADER_BYTES > end:
                raise ValueError("fewer arrays than jets")
            sizes[jet] = _big_endian(data, at + _SIZE_AT)
            first_byte[jet] = at + _HEADER_BYTES
            following = first_byte[jet] + 4 * sizes[jet]
            if following > end or _big_endian(data, at) != _BYTE_COUNT_FLAG + following - at - 4:
                raise ValueError("wrong byte count")
            at = following

    jet_starts = np.empty(len(event), np.int64)
    identifiers = np.empty(sizes.sum(), np.int64)
    filled = 0
    for jet in range(len(event)):
        jet_starts[jet] = filled
        for item in range(sizes[jet]):
            identifiers[filled] = _big_endian(data, first_byte[jet] + 4 * item)
            filled += 1
    return jet_starts, sizes, identifiers


@compiled
def resolve_references(
    wanted: Indices, event: Indices, starts: Indices, counts: Indices, ids: NDArray[np.uint32]
) -> Indices:
    """For each wanted identifier, its position in its event's list of `ids`, or -1."""
    largest = 0
    for identifier in wanted:
        largest = max(largest, identifier & ID_BITS)
    row_of = np.full(largest + 1, -1, np.int64)
    found = np.empty(len(wanted), np.int64)
    current, start, stop = -1, 0, 0
    for item in range(len(wanted)):
        if event[item] != current:
            current = event[item]
            start, stop = starts[current], starts[current] + counts[current]
            for row in range(start, stop):
                if (ids[row] & ID_BITS) <= largest:
                    row_of[ids[row] & ID_BITS] = row
        # Identifiers repeat across events, so the table may hold a row of another event.
        row = row_of[wanted[item] & ID_BITS]
        found[item] = row - start if start <= row < stop else -1
    return found
