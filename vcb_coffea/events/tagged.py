"""Tagged events together with what is needed to normalise and trust them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import awkward as ak
import numpy as np

from vcb_coffea.config.selection import Margins, Selection
from vcb_coffea.events.arrays import concatenate
from vcb_coffea.events.origin import Contents, Origin, common_contents
from vcb_coffea.events.selection import select_events, select_objects, with_candidate
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.events.totals import Totals


@dataclass(frozen=True)
class TaggedChunk:
    events: ak.Array
    """Those that can pass a topology's cuts within the margins."""
    totals: Totals
    contents: Contents
    channels: tuple[str, ...] = tuple(TOPOLOGIES)
    """The topologies for which the source has complete events."""
    stored_scores: str | None = None
    """Where the scores came from, if they were read from the file and not inferred."""
    origin: Origin | None = None

    def blocks(self, rows: int) -> Iterator["TaggedChunk"]:
        """At least one part, each of at most `rows`. The first carries all of the totals."""
        for start in range(0, max(len(self.events), 1), rows):
            yield self.rows(start, start + rows)

    def rows(self, start: int, stop: int) -> "TaggedChunk":
        """The part that starts at 0 carries all of the totals."""
        totals = self.totals if start == 0 else Totals()
        return replace(self, events=self.events[start:stop], totals=totals)

    def with_cuts(self, selection: Selection, where: str) -> "TaggedChunk":
        """As if tagged with other cuts, which must be within the margins. Those stay."""
        self.contents.require_cuts(selection, where)
        if selection == (made := self.contents.selection):
            return self
        selected, totals = select_objects(self.events, selection), self.totals
        # Format version 1 lacks events of the boosted rows, but cannot move their cuts either.
        moved = selection.w_candidate != made.w_candidate
        recounted = [n for n in self.channels if moved or not TOPOLOGIES[n].needs_large_r_scores]
        if any(TOPOLOGIES[name].needs_large_r_scores for name in recounted):
            totals = totals.with_categories(select_objects(self.events, made), selected)
        return replace(
            self,
            events=with_candidate(self.events, selected),
            totals=totals.with_selected(selected, selection, recounted),
            contents=self.contents.model_copy(update={"selection": selection}),
        )

    def with_variations(self, names: tuple[str, ...]) -> "TaggedChunk":
        """With only some of the variation weights."""
        events, contents = self.events, self.contents.model_copy(update={"variations": names})
        if names != self.contents.variations and len(events):
            columns = np.array([self.contents.variations.index(name) for name in names], np.int64)
            kept = ak.from_regular(events.variations[:, columns], axis=1)
            events = ak.with_field(events, kept, "variations")
        return replace(self, events=events, contents=contents)

    def without_margins(self) -> "TaggedChunk":
        """Only what passes the cuts. Those on large-R jets can then move neither way."""
        selection, lacks = self.contents.selection, sorted({*self.contents.lacks, "large_jets"})
        narrowed = {"margins": Margins.at(selection), "lacks": tuple(lacks)}
        return replace(
            self,
            events=ak.to_packed(select_events(self.events, selection, self.channels)),
            contents=self.contents.model_copy(update=narrowed),
        )


def join(chunks: Sequence[TaggedChunk]) -> TaggedChunk:
    """Chunks that were made with the same cuts and scores, as one."""
    # A file without entries cannot tell which weights or truth it would have had.
    telling = [chunk for chunk in chunks if len(chunk.events) or chunk.totals.n_events] or chunks
    first, contents = chunks[0], common_contents([chunk.contents for chunk in telling])
    origins = [chunk.origin for chunk in chunks if chunk.origin]
    joined = {
        "entries": tuple(span for origin in origins for span in origin.entries),
        "simulation": tuple(dict.fromkeys(job for origin in origins for job in origin.simulation)),
        "nanoaod": tuple({f.file_id: f for origin in origins for f in origin.nanoaod}.values()),
    }
    return replace(
        first,
        events=concatenate(
            [chunk.with_variations(contents.variations).events for chunk in telling]
        ),
        totals=sum((chunk.totals for chunk in chunks), Totals()),
        contents=contents,
        origin=first.origin and first.origin.model_copy(update=joined),
    )
