"""Tagged events together with what is needed to normalise and trust them."""

from dataclasses import dataclass, field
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
    """The file, entries, selection and models that made them. Sources leave it empty."""
