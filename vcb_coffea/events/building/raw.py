"""What a reader of any file format hands over."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import InputError
from vcb_coffea.events.building.objects import Objects
from vcb_coffea.events.origin import Lack
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.lists import Indices, Lists

RecordLeaf = Literal["pid", "first_daughter", "last_daughter", "mother", "pt", "eta", "phi"]


class Place(NamedTuple):
    """Where a block of events stands, for errors to name."""

    url: str
    first_entry: int

    def fault(self, event: int, problem: str) -> InputError:
        return InputError(f"{self.url}: entry {self.first_entry + event}: {problem}")

    def require(self, good: NDArray[np.bool_], event: Indices, problem: str) -> None:
        """`good` and `event` have a value for each object."""
        if not good.all():
            raise self.fault(event[~good][0], problem)

    def checked(self, branch: str, lists: Lists) -> Lists:
        """A NaN would fail every cut, and its object would vanish unnoticed."""
        if lists.values.dtype.kind == "f" and not np.isfinite(lists.values).all():
            self.require(np.isfinite(lists.flat()), lists.places()[0], f"{branch} is not finite")
        return lists

    def checked_pt(self, branch: str, lists: Lists) -> Lists:
        """So would a placeholder such as -999."""
        if (self.checked(branch, lists).values < 0).any():
            self.require(lists.flat() >= 0, lists.places()[0], f"{branch} is negative")
        return lists


@dataclass(frozen=True)
class GeneratorRecord:
    """The generator's particles. Links are positions in the event, or negative."""

    read: Callable[[RecordLeaf], Lists]
    has_hadrons: bool
    """If not, `mother` is never read."""


class StoredBranches(NamedTuple):
    """Any branch of the file, by a name such as `Jet_area`."""

    names: Collection[str] = ()
    read: Callable[[str], Lists | NDArray[Any]] = lambda name: np.zeros(0)
    """Gives a list for each event, or one number."""


@dataclass(frozen=True, eq=False, kw_only=True)
class RawEvents:
    """A block of events before any cut. Plain arrays have a value for each event."""

    place: Place
    weight: NDArray[Any]
    met: Mapping[str, NDArray[Any]] | None
    muons: Objects
    """With `isolation` and `charge` if the file has them, as have the electrons."""
    electrons: Objects
    jets: Objects
    """With `flavour`, and with `hadron_flavour` if the file has its own."""
    large_jets: Objects
    """With `msd`."""
    record: GeneratorRecord | None
    """None for real data, and for a skim that dropped it."""
    is_simulated: bool = True
    accepted: NDArray[np.bool_] | bool = True
    """Which pass the file's own triggers and filters. The others count only as read."""
    lacks: tuple[Lack, ...] = ()
    """What else the reader did not find."""
    branches: StoredBranches = field(default_factory=StoredBranches)
    variations: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Other generator weights by name, as ratios to the nominal one."""
    generator_jets: Objects | None = None
    generator_large_jets: Objects | None = None
    """With `msd`, or with 0 there if it is not known."""
    large_r_min_pt: float = 0.0
    """The file may lack large-R jets below this pT."""
    channels: tuple[str, ...] = tuple(TOPOLOGIES)
    """The topologies for which the file has complete events."""
    n_leptons: NDArray[Any] | None = None
    """For a file that counts selected leptons and stores only the first."""
    has_fatjet: NDArray[Any] | None = None
    """For a file that says whether there is a large-R jet, and does not store it."""
    numbers: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Those of the run, `luminosityBlock` and event that the file has."""

    def __len__(self) -> int:
        return len(self.weight)
