"""A branch's baskets, fetched together and inflated one at a time.

A file has thousands of small baskets, and uproot's bookkeeping for one takes about as long as
inflating it. So the usual kind, one block of zlib, is unpacked here. Any other is left to uproot.
"""

import os
import queue
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import deflate
import numpy as np
import uproot
from numpy.typing import NDArray

from vcb_coffea import files
from vcb_coffea.lists import Indices

_KEY = struct.Struct(">6xi4xh")
"""From the start of a basket's key: its contents' inflated size, and the key's own length."""
_KEY_END = struct.Struct(">ix")
"""Where the entries end and their offsets begin, counted from the start of the key."""
_BLOCK_HEADER = 9


class Basket(NamedTuple):
    data: NDArray[np.uint8]
    offsets: NDArray[Any]
    """Entry i is `data[offsets[i] : offsets[i + 1]]`."""


def read_baskets(url: str, branch: Any, numbers: Indices) -> tuple[int, Iterator[Basket]]:
    """A bound on the bytes that some baskets hold, and the baskets. `numbers` must be sorted."""
    written = numbers[numbers < branch.member("fWriteBasket")]
    starts = branch.member("fBasketSeek")[written].tolist()
    records = _fetch(url, branch, starts, branch.member("fBasketBytes")[written].tolist())
    # A file that was saved but never closed keeps its last baskets inside the tree.
    embedded = [branch.basket(number) for number in numbers[len(written) :].tolist()]

    def baskets() -> Iterator[Basket]:
        for number, record in zip(written.tolist(), records, strict=True):
            yield _inflate(record) or _through_uproot(branch, number, record)
        yield from (Basket(basket.data, basket.byte_offsets) for basket in embedded)

    size = sum(_KEY.unpack_from(record)[0] for record in records)
    return size + sum(len(basket.data) for basket in embedded), baskets()


def _fetch(url: str, branch: Any, starts: list[int], sizes: list[int]) -> list[memoryview]:
    if not files.is_url(url):
        # Not mmap, with which a file that shrinks or a failing mount kills the process.
        with open(url, "rb", buffering=0) as file:
            descriptor = file.fileno()
            return [
                memoryview(os.pread(descriptor, size, start))
                for start, size in zip(starts, sizes, strict=True)
            ]
    # In one request, as a remote file would otherwise cost a round trip for each basket.
    ranges = [(start, start + size) for start, size in zip(starts, sizes, strict=True)]
    chunks = branch.file.source.chunks(ranges, notifications=queue.Queue()) if ranges else []
    return [memoryview(chunk.raw_data) for chunk in chunks]


def _inflate(record: memoryview) -> Basket | None:
    size, key_length = _KEY.unpack_from(record)
    header = bytes(record[key_length : key_length + _BLOCK_HEADER])
    is_compressed = len(record) - key_length != size
    if not (is_compressed and header[:2] == b"ZL" and int.from_bytes(header[6:], "little") == size):
        return None
    inflated = deflate.zlib_decompress(record[key_length + _BLOCK_HEADER :], size)
    border = _KEY_END.unpack_from(record, key_length - _KEY_END.size)[0] - key_length
    offsets = np.frombuffer(inflated, ">i4", offset=border + 4) - key_length
    offsets[-1] = border
    return Basket(np.frombuffer(inflated, np.uint8, border), offsets)


def _through_uproot(branch: Any, number: int, record: memoryview) -> Basket:
    file, cursor = branch.file, uproot.source.cursor.Cursor(0)
    chunk = uproot.source.chunk.Chunk.wrap(file.source, np.frombuffer(record, np.uint8))
    read = uproot.models.TBasket.Model_TBasket.read
    basket = read(chunk, cursor, {"basket_num": number}, file, file, branch)
    return Basket(basket.data, basket.byte_offsets)
