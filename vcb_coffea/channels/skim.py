"""Whether a channel asks for events that tagging did not keep.

Those events are not there to pass its cuts, so it would silently come out empty or too small. Its
cuts are therefore tried on real events that are altered to lie just outside the skim.
"""

from collections.abc import Callable, Iterator
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.selection import Selection
from vcb_coffea.errors import ConfigError
from vcb_coffea.events.arrays import flat, with_fields
from vcb_coffea.events.schema import ELECTRON, MUON

Takes = Callable[[ak.Array], NDArray[np.bool_]]
"""From events to those that the channel takes, as its selections × events."""

_PROBES = 256


def _with_leptons(events: ak.Array, count: int) -> ak.Array:
    """`lepton` stays. A second one is its twin, of any flavour, charge and direction."""
    events = ak.with_field(events, np.full(len(events), count, np.int8), "n_leptons")
    if "leptons" not in events.fields:
        return events
    lepton, rng = ak.drop_none(events.lepton, axis=0), np.random.default_rng(0)
    other = {
        "eta": rng.uniform(-2, 2, len(lepton)),
        "phi": rng.uniform(-np.pi, np.pi, len(lepton)),
        "flavour": rng.choice([ELECTRON, MUON], len(lepton)),
        "charge": rng.choice([-1, 1], len(lepton)),
    }
    twin = with_fields(lepton, **{name: other[name] for name in other if name in lepton.fields})
    pair = ak.concatenate([ak.unflatten(each, 1) for each in (lepton, twin)], axis=1)
    return ak.with_field(events, ak.from_regular(pair, axis=1)[:, :count], "leptons")


def _with_isolation(events: ak.Array, flavour: int, cut: float) -> ak.Array:
    """Leptons of that flavour fail the cut, by anything from a little to a lot."""
    failing = cut * np.geomspace(1.01, 30, len(events))
    for name in ("lepton", "leptons"):
        changed = ak.where(events[name].flavour == flavour, failing, events[name].isolation)
        events = ak.with_field(events, changed, (name, "isolation"))
    return events


def _needs(
    takes: Takes, events: ak.Array, inside: NDArray[np.bool_], selection: Selection
) -> Iterator[str]:
    """`inside` is what the channel takes of the events as they are."""

    def taken(altered: ak.Array) -> Any:
        try:
            return takes(altered)
        except (IndexError, ValueError):  # it reads a lepton or a jet that is now missing
            return np.zeros_like(inside)

    def reaches(probe: NDArray[np.bool_], *others: NDArray[np.bool_]) -> bool:
        """A selection that never looks at something leaves it to the skim."""
        looks = np.any([each != inside for each in (probe, *others)], axis=(0, 2))
        return bool(probe[looks].any())

    fewest, most = selection.n_leptons
    if outside := [count for count in (2, 1, 0) if not fewest <= count <= most]:
        by_count = {count: taken(_with_leptons(events, count)) for count in (0, 1, 2)}
        for count in outside:
            if reaches(by_count[count], *by_count.values()):
                wanted = [min(count, fewest), max(count, most)]
                yield (
                    f"{count} leptons, but the skim has selection.n_leptons = {[fewest, most]}. "
                    f"Set that to {wanted}"
                )
    if jets := selection.resolved_min_jets:
        fewer = [taken(ak.with_field(events, events.jets[:, :n], "jets")) for n in range(jets)]
        for count, probe in enumerate(fewer):
            if reaches(probe, *fewer):
                yield (
                    f"{count} jets, but the skim has selection.resolved_min_jets = {jets}. "
                    f"Set that to {count}"
                )
    for name, flavour in (("electron", ELECTRON), ("muon", MUON)):
        cut = getattr(selection, name).max_isolation
        if cut is None or "isolation" not in events.lepton.fields:
            continue
        if (taken(_with_isolation(events, flavour, cut)) & ~inside).any():
            yield (
                f"{name}s that are not isolated, but the skim has "
                f"selection.{name}.max_isolation = {cut:g}. Set that to null"
            )


def require_skim(takes: Takes, events: ak.Array, selection: Selection, channel: str) -> bool:
    """`events` pass the skim, and have their objects selected. False if they cannot tell."""
    with_lepton = np.flatnonzero(flat(events.n_leptons) > 0)
    if not len(with_lepton):
        return False
    probes = ak.to_packed(events[np.resize(with_lepton, _PROBES)])
    inside = takes(probes)
    if need := next(_needs(takes, probes, inside, selection), None):
        raise ConfigError(
            f"processors.{channel}: it takes events with {need}, or cut them in `preselect`."
        )
    return bool(inside.any())
