"""What a processor declares its classifier with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import VcbError
from vcb_coffea.events.schema import Quark


class TooFewEventsError(VcbError):
    """A classifier cannot be trained, so its channel cannot run."""


@dataclass(frozen=True)
class Hypothesis:
    """One account of an event, for the assignment network."""

    events: str
    """The events that it describes, as a condition on their truth labels, `sample`,
    `w_up_flavour` and `w_down_flavour`."""
    share: float = 1.0
    """Its weight among the backgrounds."""
    kinematics: str = ""
    """Hypotheses with the same word here differ only in their quarks' flavours. The network
    then learns their kinematics together, from all of their events."""


@dataclass(frozen=True)
class ClassifierDesign:
    """What a channel's classifier tells apart. The analysis file chooses its kind and size."""

    quarks: Sequence[Quark]
    """The small-R jets to find besides the leptonic top's b: up to three, each given as the
    quark or quarks that it may come from."""
    signal: Hypothesis
    backgrounds: Sequence[Hypothesis]
    classes: Mapping[str, str]
    """For the transformer: conditions on the same truth, by name. Its score is the first's."""
    sees_candidate: bool = False
    """Also give it the W candidate's four-vector. It never sees the candidate's content."""

    @property
    def hypotheses(self) -> list[Hypothesis]:
        return [self.signal, *self.backgrounds]


def balanced(label: NDArray[Any], weight: NDArray[Any], most: float = 20) -> NDArray[np.float32]:
    """Weights near 1 with which every label counts alike.

    A few heavy events, from a thinly simulated sample, must not steer a training. So none is above
    `most`, even if the labels then count less alike.
    """
    weight = np.abs(weight)
    for _ in range(3):
        sums = np.bincount(label, weight)
        share = np.divide(weight, sums[label], np.zeros(len(weight)), where=weight > 0)
        weight = np.minimum(share * len(weight) / max(np.count_nonzero(sums), 1), most)
    return np.asarray(weight, dtype=np.float32)
