"""What a channel needs of its classifier, whether the library trained it or the user did."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.events.identity import fold_of
from vcb_coffea.tagging.inference import Backend

EVEN_ODDS = 10.0
"""The likelihood ratio R that gives a score of a half. The score is R / (R + this)."""


@dataclass(frozen=True)
class Evidence:
    """All that a likelihood ratio needs but the tags, for events with the same number of jets."""

    rows: NDArray[Any]
    likelihoods: NDArray[Any]
    """Events × signal or background × each set of the jets' flavours."""
    table: NDArray[Any]
    """The chance of each tag, as events × jets × flavours × tags."""

    def score(self, tags: NDArray[Any]) -> NDArray[Any]:
        """`tags` is events × at least these jets."""
        both, events = self.likelihoods, np.arange(len(self.rows))
        for jet in reversed(range(self.table.shape[1])):
            chances = self.table[events, jet, :, tags[:, jet]]
            both = np.einsum("esof,ef->eso", both.reshape(len(events), 2, -1, 3), chances)
        signal, background = both[..., 0].T
        return np.asarray(signal / (signal + EVEN_ODDS * background))


class Classifier(ABC):
    """Gives each event a score. A subclass needs only `score`."""

    kind: ClassVar[str] = "own"
    sums_over_tags: ClassVar[bool] = False
    """Whether it has `evidence`, from which efficiency weighting sums over every set of tags.
    Any other classifier is asked for the scores of copies of an event, with drawn tags."""

    @abstractmethod
    def score(self, events: ak.Array, backend: Backend) -> NDArray[Any]:
        """From 0 to 1 for each preselected event. The jets' tags are in `jets.region`.

        `backend` says where networks run, which a classifier is free to ignore.
        """

    @property
    def n_folds(self) -> int:
        return 1

    def fold(self, events: ak.Array) -> NDArray[np.int64]:
        """Which of its models scores each event. That model was trained without the event."""
        return fold_of(events, self.n_folds)

    @property
    def sees_large_jets(self) -> bool:
        """If not, a shift of the large-R jets alone needs no new scores."""
        return True

    @property
    def checksums(self) -> list[str]:
        """Of its models, for the provenance."""
        return []

    @property
    def caveat(self) -> str | None:
        """What a reader of the results must know, as the end of "The classifier …"."""
        return None

    def evidence(self, events: ak.Array) -> Iterator[Evidence]:
        raise NotImplementedError


class Untrained(Classifier):
    """Stands in for one that a run would train, so that a check can try the processor."""

    def score(self, events: ak.Array, backend: Backend) -> NDArray[Any]:
        return np.full(len(events), 0.5)
