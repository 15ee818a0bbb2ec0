"""Events that are in the inputs twice."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from vcb_coffea import files
from vcb_coffea.errors import InputError
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.store import from_parquet, read_identities
from vcb_coffea.pipeline.cache.tagged_store import TaggedFile

# More identities than this are compared in several passes, which bounds the memory.
_AT_ONCE = 20_000_000


def spans_of(tagged: Iterable[TaggedFile]) -> list[tuple[int, int, int, str]]:
    """File, first entry, end and location of every range of entries that is not empty."""
    return sorted(
        (span.file_id, span.start, span.stop, one.location)
        for one in tagged
        for span in one.header.origin.entries
        if span.stop > span.start
    )


def _name(tagged: TaggedFile) -> str:
    sources = {span.file for span in tagged.header.origin.entries}
    return f"{sources.pop()} (in {tagged.location})" if len(sources) == 1 else tagged.location


def refuse_same_entries(tagged: Iterable[TaggedFile]) -> None:
    for (file, _, stop, one), (next_file, start, _, other) in pairwise(spans_of(tagged)):
        if file == next_file and start < stop:
            raise InputError(f"{one} and {other} hold the same events, which would count twice")


def _repeats(
    identities: Sequence[TaggedFile | NDArray[np.uint64]], total: int
) -> Iterator[tuple[int, int, int]]:
    """For each event that has come before: the file that had it first, its own file and its row."""
    passes = total // _AT_ONCE + 1
    for part in range(passes):
        columns = []
        for number, one in enumerate(identities):
            ids = read_identities(one.location) if isinstance(one, TaggedFile) else one
            rows = np.flatnonzero(ids % np.uint64(passes) == part)
            columns.append((ids[rows], np.full(len(rows), number, np.int32), rows.astype(np.int32)))
        ids, file, row = map(np.concatenate, zip(*columns, strict=True))
        order = np.argsort(ids, kind="stable")
        for place in np.flatnonzero(ids[order[1:]] == ids[order[:-1]]):
            yield file[order[place]], file[order[place + 1]], row[order[place + 1]]


def refuse_same_events(
    tagged: Sequence[TaggedFile], in_memory: dict[str, NDArray[np.uint64]] | None = None
) -> None:
    """By their content, so also when a file was merged, rewritten or simulated again."""
    identities = [(in_memory or {}).get(one.location, one) for one in tagged]
    for first, again, _ in (
        _repeats(identities, sum(t.header.rows for t in tagged)) if tagged else ()
    ):
        where = " and ".join(dict.fromkeys(_name(tagged[number]) for number in (first, again)))
        raise InputError(
            f"{where}: the same event is there twice, and would count twice. Is one a merged copy? "
            "For new events from `vcb simulate`, give it another --seed."
        )


def repeated_entries(tagged: Sequence[TaggedFile]) -> dict[int, list[int]]:
    """By file identity, the entries of data that an earlier file, or an earlier entry, also has."""
    rows: dict[int, list[int]] = defaultdict(list)
    for _, file, row in _repeats(tagged, sum(t.header.rows for t in tagged)) if tagged else ():
        rows[file].append(row)
    entries: dict[int, list[int]] = defaultdict(list)
    for file, repeated in rows.items():
        location = tagged[file].location
        events = from_parquet(files.read_bytes(location), location).events[repeated]
        for file_id, entry in zip(
            flat(events.file_id).tolist(), flat(events.entry).tolist(), strict=True
        ):
            entries[file_id].append(entry)
    return entries
