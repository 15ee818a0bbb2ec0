"""Our Delphes reader beside plain uproot, and our lists beside awkward, in CPU time.

python benchmarks/reading.py ttbar.root

The work is what tagging does to a file, without the networks.
"""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import awkward as ak
import click
import numpy as np
import uproot
from numpy.typing import NDArray

from vcb_coffea.config.selection import Margins, Selection
from vcb_coffea.events.building.assemble import assemble
from vcb_coffea.events.building.objects import Objects
from vcb_coffea.events.schema import JET_SCORES, Columns
from vcb_coffea.lists import Indices, Lists, lists_of
from vcb_coffea.sources import delphes
from vcb_coffea.sources.delphes.branches import SOFT_DROP


def as_lists(array: ak.Array) -> Lists:
    return lists_of(ak.num(array).to_numpy(), ak.flatten(array).to_numpy())


class UprootLeaves:
    """`delphes.Leaves` through `TBranch.array`, with uproot's own cache."""

    def __init__(self, url: str, tree: Any) -> None:
        self.url, self.first_entry, self._size = url, 0, tree.num_entries
        self.names = {leaf.name: leaf for branch in tree.branches for leaf in branch.branches}

    def __len__(self) -> int:
        return int(self._size)

    def read(self, name: str, events: Indices | None = None) -> Lists:
        return as_lists(self.names[name].array())

    def references(self, collection: str, event: Indices, index: Indices) -> Lists:
        chosen = self.names[f"{collection}.Constituents"].array().refs[event, index]
        return as_lists(ak.values_astype(chosen, np.int64))

    def soft_drop(self, collection: str, event: Indices, index: Indices) -> NDArray[np.float64]:
        first = self.names[f"{collection}.{SOFT_DROP}"].array()[event, index][:, 0]
        components = first.fP.fX, first.fP.fY, first.fP.fZ, first.fE
        return np.stack([component.to_numpy() for component in components], axis=1)


def uproot_blocks(url: str) -> Iterator[Any]:
    with uproot.open(url) as file:
        yield UprootLeaves(url, file[delphes.TREE])


def tag(blocks: Iterable[delphes.Leaves]) -> ak.Array:
    """Each jet's score is the sum of its inputs, so that equal events mean equal inputs."""

    def tag_block(leaves: delphes.Leaves) -> ak.Array:
        def score(jets: Objects, large_jets: Objects) -> Columns:
            small, large = (
                np.add.reduceat(each.features.sum(axis=1), each.offsets[:-1])
                for each in delphes.jet_particles(leaves, jets, large_jets)
            )
            return dict.fromkeys(JET_SCORES, small) | {"d_bc": large}

        return assemble(delphes.read_events(leaves), Selection(), Margins(), score, 0).events

    return ak.concatenate([tag_block(leaves) for leaves in blocks])


def places(array: ak.Array) -> tuple[NDArray[Any], NDArray[Any]]:
    pair = ak.broadcast_arrays(ak.local_index(array, axis=0), ak.local_index(array, axis=1))
    return ak.flatten(pair[0]).to_numpy(), ak.flatten(pair[1]).to_numpy()


IN_AWKWARD: dict[str, Callable[..., Any]] = {
    "at": lambda array, event, index: array[event, index].to_numpy(),
    "flat": lambda array: ak.flatten(array).to_numpy(),
    "places": places,
}


def calls_on_lists(url: str) -> list[tuple[str, Lists, tuple[Any, ...]]]:
    """Every call of a method of `Lists` that tagging a file makes on numbers."""
    calls: list[tuple[str, Lists, tuple[Any, ...]]] = []

    def recorded(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def call(lists: Lists, *arguments: Any) -> Any:
            if lists.values.dtype.kind != "V":
                calls.append((name, lists, arguments))
            return method(lists, *arguments)

        return call

    with ExitStack() as patches:
        for name in IN_AWKWARD:
            patches.enter_context(patch.object(Lists, name, recorded(name, getattr(Lists, name))))
        tag(delphes.open_blocks(url))
    return calls


def as_array(lists: Lists) -> ak.Array:
    bounds = map(ak.index.Index64, (lists.starts, lists.starts + lists.counts))
    return ak.Array(ak.contents.ListArray(*bounds, ak.contents.NumpyArray(lists.values)))


def compare(title: str, ours: Callable[[], Any], theirs: Callable[[], Any], rounds: int) -> None:
    """The two take turns, so that both meet the same load on the machine."""

    def seconds(work: Callable[[], Any]) -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    times = [(seconds(ours), seconds(theirs)) for _ in range(rounds)]
    our, their = (1e3 * statistics.median(column) for column in zip(*times, strict=True))
    click.echo(f"{title}: {our:.1f} ms against {their:.1f} ms, {their / our:.1f} times as fast")


@click.command(help=__doc__)
@click.argument("path", type=click.Path(exists=True, dir_okay=False))
@click.option("--rounds", default=5, type=click.IntRange(min=1), show_default=True)
def main(path: str, rounds: int) -> None:
    readers = (lambda: tag(delphes.open_blocks(path))), (lambda: tag(uproot_blocks(path)))
    if readers[0]().to_list() != readers[1]().to_list():
        raise click.ClickException("the two readers give different events")
    compare("Our reader against uproot", *readers, rounds)

    calls = calls_on_lists(path)
    arrays = [(name, as_array(lists), arguments) for name, lists, arguments in calls]
    ways = (
        lambda: [getattr(lists, name)(*arguments) for name, lists, arguments in calls],
        lambda: [IN_AWKWARD[name](array, *arguments) for name, array, arguments in arrays],
    )
    if not all(map(np.array_equal, ways[0](), ways[1]())):
        raise click.ClickException("our lists and awkward give different values")
    compare(f"Our lists against awkward, in {len(calls)} calls", *ways, rounds)


if __name__ == "__main__":
    main()
