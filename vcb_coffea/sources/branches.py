"""Reading flat trees, whose branches are named `Collection_leaf`."""

from collections.abc import Iterable
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import InputError
from vcb_coffea.events.building.objects import Objects
from vcb_coffea.events.building.raw import Place, StoredBranches
from vcb_coffea.lists import Lists, lists_of
from vcb_coffea.sources.base import Chunk, reading


def branch_names(tree: Any) -> dict[str, str]:
    """The key of each branch. An RNTuple may nest `Jet_pt` as `Jet.pt`."""
    keys = tree.keys()
    return {key.replace(".", "_"): key for key in keys} | {key: key for key in keys}


class Branches:
    """A chunk's entries of a TTree or an RNTuple, read as they are asked for."""

    def __init__(self, tree: Any, chunk: Chunk) -> None:
        self.place = Place(chunk.url, chunk.start)
        self._tree, self._chunk, self._keys = tree, chunk, branch_names(tree)
        self._read: dict[str, Lists] = {}

    def __len__(self) -> int:
        return self._chunk.stop - self._chunk.start

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def require(self, names: Iterable[str]) -> None:
        if missing := sorted(name for name in set(names) if name not in self):
            raise InputError(f"{self.place.url}: lacks the branches {', '.join(missing[:6])}")

    @property
    def unchecked(self) -> StoredBranches:
        return StoredBranches(self._keys, self._as_stored)

    def _as_stored(self, name: str) -> Lists | NDArray[Any]:
        chunk = self._chunk
        with reading(chunk.url):
            branch = self._tree[self._keys[name]]
            array = branch.array(entry_start=chunk.start, entry_stop=chunk.stop)
        kinds = array.layout.form.column_types()
        if array.ndim > 2 or array.fields or not isinstance(kinds[0], np.dtype):
            raise InputError(f"{chunk.url}: {name} holds neither a number nor a list of numbers")
        values: NDArray[Any] = ak.ravel(array).to_numpy()
        return lists_of(ak.num(array).to_numpy(), values) if array.ndim > 1 else values

    def __getitem__(self, name: str) -> Lists:
        """A list for each entry; for a plain number, a list of one."""
        if name not in self._read:
            self.require([name])
            if not isinstance(lists := self._as_stored(name), Lists):
                lists = lists_of(np.ones(len(lists), np.int64), lists)
            check = self.place.checked_pt if name.endswith("_pt") else self.place.checked
            self._read[name] = check(name, lists)
        return self._read[name]

    def beside(self, first: str, name: str) -> NDArray[Any]:
        """The values of a branch that belongs to the same objects as `first`."""
        problem = f"{name} is not as long as its collection"
        self.place.require(self[first].counts == self[name].counts, np.arange(len(self)), problem)
        return self[name].values

    def objects(self, prefix: str, has_mass: bool = True, **more: str) -> Objects:
        """A collection, with the branches that `more` names as further columns."""
        first = f"{prefix}_pt"
        names = ("pt", "eta", "phi", "mass") if has_mass else ("pt", "eta", "phi")
        self.require([*(f"{prefix}_{name}" for name in names), *more.values()])
        pt, eta, phi, *mass = (self.beside(first, f"{prefix}_{n}").astype(float) for n in names)
        columns = {column: self.beside(first, name) for column, name in more.items()}
        event, index = self[first].places()
        return Objects(prefix, event, index, pt, eta, phi, mass[0] if mass else 0 * pt, columns)

    def title(self, name: str) -> str:
        """A branch's own description. The fields of an RNTuple have none."""
        return str(getattr(self._tree[self._keys[name]], "title", ""))

    def require_tagger_ran(self, name: str, setting: str, fewest: int = 1) -> None:
        """Refuse a score that is a placeholder for every jet of a file with `fewest` or more."""
        if len(self[name].values) and (self[name].values < 0).all():
            with reading(self.place.url):
                every = ak.ravel(self._tree[self._keys[name]].array())
            if len(every) >= fewest and ak.all(every < 0):
                raise InputError(
                    f"{self.place.url}: {name} is {every[0]:g} or another placeholder for every "
                    f"jet, so this tagger never ran; choose another in {setting}"
                )

    def present(self, **columns: str) -> dict[str, str]:
        """Those of some optional columns whose branches the file has."""
        return {column: branch for column, branch in columns.items() if branch in self}

    def score(self, first: str, name: str, not_run: tuple[float, ...] = ()) -> NDArray[np.float64]:
        """A probability. Where it is one of `not_run`, the tagger did not run, and it is 0."""
        values = self.beside(first, name).astype(np.float64)
        values[np.isin(values, not_run)] = 0
        # Sums of probabilities in single precision can pass 1 by a rounding.
        good = (values >= 0) & (values <= 1.001)
        self.place.require(good, self[name].places()[0], f"{name} is not between 0 and 1")
        return values


def ratio(numerator: NDArray[Any], others: Iterable[NDArray[Any]]) -> NDArray[np.float64]:
    """numerator / (numerator + others), and 0 where the numerator is."""
    total = np.sum([numerator, *others], axis=0, dtype=np.float64)
    found: NDArray[np.float64] = np.divide(
        numerator, total, out=np.zeros_like(total), where=numerator != 0
    )
    return found
