"""What each declared systematic does to one process's yields."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.config.fit_file import SystematicEntry
from vcb_coffea.histograms.cells import Cells, differ
from vcb_coffea.histograms.layout import NOMINAL, RESPONSE_PREFIX, Array
from vcb_coffea.statistics.model.model import Model

Mask = NDArray[np.bool_]
Smoothing = Callable[[Mask, Sequence[str]], Array]
"""From some classes, and one or two variations, to factors as side × bin."""

#: A free shape is constant beyond these values of ln(S/B).
_LOG_PURITY_RANGE = -12.0, 0.0


@dataclass(frozen=True)
class Effect:
    declared: str
    """Its name in the analysis file or the fit file."""
    parameter: str
    entry: SystematicEntry | None
    """Which may limit it to some regions."""
    change: Array
    """Of the yields, as side × bin."""
    unsmoothed: Array | None = None


def systematics_of(variations: Sequence[str]) -> dict[str, dict[str, int]]:
    """For each, the positions of its `up` and its `down` among the variations."""
    found: dict[str, dict[str, int]] = {}
    for column, variation in enumerate(variations):
        if variation != NOMINAL and not variation.startswith(RESPONSE_PREFIX):
            name, _, side = variation.rpartition("_")
            found.setdefault(name, {})[side] = column
    return found


def _mirrored(nominal: Array, varied: Array) -> Array:
    """The other side is log-normal, or linear where this one leaves next to nothing."""
    is_defined = varied * nominal > 0.01 * nominal**2
    return np.asarray(np.divide(nominal**2, varied, 2 * nominal - varied, where=is_defined))


def _both_sides(nominal: Array, varied: Array, sides: Sequence[str]) -> Array:
    """The changes at +1σ and −1σ, from the yields of those of the two that were filled."""
    given = dict(zip(sides, varied, strict=True))
    other = _mirrored(nominal, varied[0])
    return np.asarray(np.array([given.get("up", other), given.get("down", other)]) - nominal)


def _reached(model: Model, entry: SystematicEntry | None, cells: Cells, process: Mask) -> Mask:
    """Those of a process's classes that an entry acts on."""
    if entry is None:
        return process
    pairs = zip(process, cells.labels, strict=True)
    return np.array([is_own and model.acts_on(entry, labels) for is_own, labels in pairs], bool)


def filled_effects(
    model: Model, cells: Cells, values: Array, process: Mask, smoothing: Smoothing | None
) -> Iterator[Effect]:
    """Of the histograms' variations. `values` is class × variation × bin."""
    nominal = values[:, cells.variations.index(NOMINAL)]
    limits = {entry.Name: entry for entry in model.entries if entry.Type == "NormPlusShape"}
    moved = np.zeros(values.shape[:2], bool)
    moved[process] = differ(cells.values[process], cells.nominal[process, None])
    for name, by_side in systematics_of(cells.variations).items():
        entry, settings = limits.get(name), model.systematics.get(name)
        sides = sorted(by_side, reverse=True)
        columns = [by_side[side] for side in sides]
        touched = _reached(model, entry, cells, np.asarray(moved[:, columns].any(axis=1)))
        if not (touched.any() and model.uses(name)):
            continue
        parameter, before = (entry and entry.ModifierName) or name, nominal[touched].sum(axis=0)
        change = _both_sides(before, values[:, columns][touched].sum(axis=0), sides)
        if smoothing and settings and settings.is_smoothed:
            variations = [cells.variations[column] for column in columns]
            smoothed = _both_sides(before, before * smoothing(touched, variations), sides)
            yield Effect(name, parameter, entry, smoothed, change)
        else:
            yield Effect(name, parameter, entry, change)


def _free_shapes(log_purity: Array, length: float) -> Array:
    """Overlapping bumps along ln(S/B), from the most signal-like down, as bump × bin.

    With an independent parameter on each, every bin varies by 1, and two bins are correlated as
    exp(−Δ² / 2 length²). Their places are fixed, so that they mean the same in every region.
    """
    low, high = _LOG_PURITY_RANGE
    centres = np.arange(high, low - length, -length)
    bumps = np.exp(-(((log_purity.clip(low, high) - centres[:, None]) / length) ** 2))
    return np.asarray(bumps / np.linalg.norm(bumps, axis=0))


def typed_effects(
    model: Model, cells: Cells, nominal: Array, process: Mask, log_purity: Array
) -> Iterator[Effect]:
    """Of the fit file's rates and free shapes. `nominal` is class × bin."""
    for entry in model.entries:
        touched = _reached(model, entry, cells, process)
        if (rise := entry.Up.Normalization) is None or not touched.any():
            continue
        fall, before = entry.Down.Normalization, nominal[touched].sum(axis=0)
        factors = np.array([[1 + rise], [1 / (1 + rise) if fall is None else 1 + fall]])
        parameter = entry.ModifierName or entry.Name
        if entry.Type == "Normalization":
            yield Effect(entry.Name, parameter, entry, before * (factors - 1))
            continue
        for number, bump in enumerate(_free_shapes(log_purity, entry.CorrelationLength), start=1):
            yield Effect(entry.Name, f"{parameter}_{number}", entry, before * (factors**bump - 1))
