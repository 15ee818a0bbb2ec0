"""Templates: the expected yields of one process in one fit region, and how they can change."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod

import numpy as np

from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.cells import Cells
from vcb_coffea.histograms.layout import NOMINAL, Array
from vcb_coffea.results.records import Treatment
from vcb_coffea.statistics.model.effects import Effect, Smoothing, filled_effects, typed_effects
from vcb_coffea.statistics.model.model import DEPLETION_SUFFIX, Model, Scaling

Sides = tuple[Array, Array]
"""The factors on each bin at +1σ and −1σ."""

#: A variation is one-sided where its smaller side goes the other way by less than this share.
_ONE_SIDED = 0.1
#: pyhf takes the logarithm of a rate's factor, so a variation cannot leave less than this.
_LEAST_FACTOR = 1e-3
#: A change of a factor that is too small to mention.
_UNNOTICED = 1e-3


@dataclass(frozen=True)
class Template:
    region: str
    name: str
    """Its sample's, with more where the free factors cut that into parts."""
    sample: str
    factors: tuple[str, ...]
    yields: Array
    variations: dict[str, Sides]
    """By parameter."""
    as_filled: dict[str, Sides] = field(default_factory=dict)
    """Those of them that have `treatments`, as they were before."""
    treatments: dict[str, set[Treatment]] = field(default_factory=dict)
    declared: frozenset[tuple[str, str]] = frozenset()
    """The name of each systematic that acts on it, with that of its parameter."""

    def expected(self, values: Mapping[str, float]) -> Array:
        return self.yields * prod(values[name] for name in self.factors)

    def is_signal(self, poi: str) -> bool:
        return poi in self.factors and not self.name.endswith(DEPLETION_SUFFIX)

    def times(self, scale: Array | float) -> "Template":
        return replace(self, yields=self.yields * scale)


def _two_sided(factors: Array) -> Array:
    """Where both sides go the same way, or only one moves, the larger and its mirror image.

    Such a variation has little or no slope at the nominal point, so a fit would not feel it.
    """
    up, down = np.log(factors)
    larger = np.maximum(np.abs(up), np.abs(down))
    direction = np.where(np.abs(up) > _ONE_SIDED * larger, np.sign(up), -np.sign(down))
    mirrored = np.exp(np.array([[1], [-1]]) * direction * larger)
    return np.where(-up * down < _ONE_SIDED * larger**2, mirrored, factors)


def _template(
    region: str,
    name: str,
    part: Scaling,
    yields: Array,
    bins: slice,
    processes: Iterable[tuple[Array, Sequence[Effect]]],
) -> Template:
    """`processes` are those that it is made of, each as its nominal yields and their effects."""
    changes: dict[str, Array] = defaultdict(lambda: np.zeros((2, 2, len(yields))))
    treatments: dict[str, set[Treatment]] = defaultdict(set)
    declared = set()
    for nominal, effects in processes:
        own: dict[str, Array] = {}
        for effect in (e for e in effects if not e.entry or e.entry.reaches_region(region)):
            unsmoothed = effect.change if effect.unsmoothed is None else effect.unsmoothed
            if not (change := np.array([effect.change, unsmoothed])[..., bins]).any():
                continue
            declared.add((effect.declared, effect.parameter))
            if effect.unsmoothed is not None:
                treatments[effect.parameter].add("smoothed")
            if (earlier := own.get(effect.parameter)) is not None:  # their factors multiply
                change += earlier * (1 + _relative(change, nominal[bins]))
            own[effect.parameter] = change
        for parameter, change in own.items():
            changes[parameter] += change

    variations, as_filled = {}, {}
    for parameter, change in changes.items():
        wanted, filled = 1 + _relative(change, yields)
        possible = wanted.clip(min=_LEAST_FACTOR)
        used = _two_sided(possible)
        if (possible != wanted).any() or change[0][:, yields == 0].any():
            treatments[parameter].add("bounded")
        if np.abs(used - possible).max() > _UNNOTICED:
            treatments[parameter].add("symmetrised")
        if np.abs(used - 1).max() > 1e-9:
            variations[parameter] = used[0], used[1]
        if parameter in treatments:
            as_filled[parameter] = filled[0], filled[1]
    known = as_filled, dict(treatments), frozenset(declared)
    return Template(region, name, part.sample, part.factors, yields, variations, *known)


def _relative(change: Array, yields: Array) -> Array:
    return np.asarray(np.divide(change, yields, np.zeros_like(change), where=yields != 0))


def _with_depletion(model: Model, template: Template, part: Scaling) -> Iterator[Template]:
    """pyhf has no formulas. (1 − μr) / (1 − r) is exactly two templates, of which one has μ."""
    for factor, r in part.depleted_by:
        template = template.times(1 / (1 - r * model.in_simulation(factor)))
        helper = replace(template.times(-r), name=template.name + DEPLETION_SUFFIX)
        yield replace(helper, factors=(*part.factors, factor))
    yield template


def make_templates(
    model: Model,
    regions: Mapping[str, slice],
    cells: Cells,
    members: Array | None,
    smoothing: Smoothing | None = None,
) -> list[Template]:
    """For 1/fb. A part with no yield is left out, as it would make pyhf give NaN.

    Args:
        model: The fit.
        regions: Where each fit region is among the bins.
        cells: The events.
        members: Bins × cells, or None for a bin in each cell.
        smoothing: For those bins.
    """
    values = cells.values if members is None else cells.values @ members.T
    nominal = values[:, cells.variations.index(NOMINAL)]
    keys = [
        (model.process_of(labels), group)
        for labels, group in zip(cells.labels, cells.groups, strict=True)
    ]
    is_signal = np.array([model.is_measured(labels) for labels in cells.labels], bool)
    is_used = np.array([process is not None for process, _ in keys], bool)
    signal, background = (nominal[own].sum(axis=0) for own in (is_signal, is_used & ~is_signal))
    log_purity = np.log(signal.clip(min=1e-300)) - np.log(background.clip(min=1e-300))

    processes = []
    for key in dict.fromkeys(key for key in keys if key[0] is not None):
        own = np.array([other == key for other in keys])
        effects = [
            *filled_effects(model, cells, values, own, smoothing),
            *typed_effects(model, cells, nominal, own, log_purity),
        ]
        processes.append((cells.labels[own.argmax()], nominal[own].sum(axis=0), effects))

    templates: list[Template] = []
    order = [entry.Name for entry in model.file.Samples]
    for region, bins in regions.items():
        parts: dict[Scaling, list[tuple[Array, list[Effect]]]] = defaultdict(list)
        for labels, yields, effects in processes:
            parts[model.scaling(region, labels)].append((yields, effects))
        totals = {part: sum(y[bins] for y, _ in own) for part, own in parts.items()}
        filled = [part for part in parts if np.any(totals[part])]
        if len({model.part_name(part) for part in filled}) < len(filled):
            raise ConfigError(f"the {model.name} fit: Depletes must take each of its Samples whole")
        for part in sorted(filled, key=lambda part: (order.index(part.sample), part)):
            name, total = model.part_name(part), np.asarray(totals[part])
            template = _template(region, name, part, total, bins, parts[part])
            templates += _with_depletion(model, template, part)
    return templates


@dataclass(frozen=True)
class Linear:
    """Some templates together, to first order in each parameter."""

    total: Array
    slopes: dict[str, Array]
    """Of the free factors."""
    shifts: dict[str, Array]
    """Of the constrained parameters, for 1σ."""


def linearised(
    model: Model, templates: Sequence[Template], bins: Mapping[str, slice], size: int
) -> Linear:
    """About the factors' nominal values. `bins` says where each region is among `size`."""
    fixed = {one.Name for one in model.file.General.Fixed}
    values, total = model.nominal, np.zeros(size)
    slopes: dict[str, Array] = defaultdict(lambda: np.zeros(size))
    shifts: dict[str, Array] = defaultdict(lambda: np.zeros(size))
    for template in templates:
        place, expected = bins[template.region], template.expected(values)
        total[place] += expected
        for name in set(template.factors) - fixed:
            slopes[name][place] += template.expected(values | {name: 1.0})
        for name, (up, down) in template.variations.items():
            if name not in fixed:
                shifts[name][place] += expected * np.log(up / down) / 2
    return Linear(total, dict(sorted(slopes.items())), dict(shifts))
