"""Tagged events together with what is needed to normalise and trust them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import awkward as ak
import numpy as np

from vcb_coffea.config.selection import Margins, Selection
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
            totals = self.totals if start == 0 else Totals()
            yield replace(self, events=self.events[start : start + rows], totals=totals)

    def with_cuts(self, selection: Selection, where: str) -> "TaggedChunk":
        """As if tagged with other cuts, which must be within the margins. Those stay."""
        self.contents.require_cuts(selection, where)
        if selection == self.contents.selection:
            return self
        selected = select_objects(self.events, selection)
        return replace(
            self,
            events=with_candidate(self.events, selected),
            totals=self.totals.with_selected(selected, selection, self.channels),
            contents=self.contents.model_copy(update={"selection": selection}),
        )

    def without_margins(self) -> "TaggedChunk":
        selection = self.contents.selection
        return replace(
            self,
            events=ak.to_packed(select_events(self.events, selection, self.channels)),
            contents=self.contents.model_copy(update={"margins": Margins.at(selection)}),
        )


def _with_variations(chunk: TaggedChunk, names: tuple[str, ...]) -> ak.Array:
    if names == chunk.contents.variations or len(chunk.events) == 0:
        return chunk.events
    columns = np.array([chunk.contents.variations.index(name) for name in names], np.int64)
    kept = ak.from_regular(chunk.events.variations[:, columns], axis=1)
    return ak.with_field(chunk.events, kept, "variations")


def join(chunks: Sequence[TaggedChunk]) -> TaggedChunk:
    """Chunks that were made with the same cuts and scores, as one."""
    # A file without entries cannot tell which weights or truth it would have had.
    telling = [chunk for chunk in chunks if len(chunk.events) or chunk.totals.n_events] or chunks
    first, contents = chunks[0], common_contents([chunk.contents for chunk in telling])
    origins = [chunk.origin for chunk in chunks if chunk.origin]
    joined = {
        "entries": tuple(span for origin in origins for span in origin.entries),
        "simulation": tuple(dict.fromkeys(job for origin in origins for job in origin.simulation)),
    }
    return replace(
        first,
        events=ak.concatenate([_with_variations(chunk, contents.variations) for chunk in chunks]),
        totals=sum((chunk.totals for chunk in chunks), Totals()),
        contents=contents,
        origin=first.origin and first.origin.model_copy(update=joined),
    )
