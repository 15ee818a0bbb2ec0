"""Tagged events together with what is needed to normalise and trust them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import awkward as ak

from vcb_coffea.events.totals import Totals

CHANNELS = ("boosted", "resolved")


@dataclass(frozen=True)
class TaggedChunk:
    events: ak.Array
    """From `make_events`: the events that pass either channel's selection before tagging."""
    totals: Totals
    channels: tuple[str, ...] = CHANNELS
    """The channels for which the source has complete events."""
    stored_scores: str | None = None
    """Where the scores came from, if they were read from the file and not inferred."""
    origin: dict[str, Any] = field(default_factory=dict)
    """The `entries` read, and the `recipe` (selection and models). Sources leave it empty."""

    def blocks(self, rows: int) -> Iterator["TaggedChunk"]:
        """At least one part, each of at most `rows`. The first carries all of the totals."""
        for start in range(0, max(len(self.events), 1), rows):
            totals = self.totals if start == 0 else Totals()
            yield replace(self, events=self.events[start : start + rows], totals=totals)


def join(chunks: Sequence[TaggedChunk]) -> TaggedChunk:
    """Chunks that were made in the same way, as one."""
    first = chunks[0]
    entries = [span for chunk in chunks for span in chunk.origin.get("entries", ())]
    return replace(
        first,
        events=ak.concatenate([chunk.events for chunk in chunks]),
        totals=sum((chunk.totals for chunk in chunks), Totals()),
        origin=first.origin | {"entries": entries},
    )
