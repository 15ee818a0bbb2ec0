"""Templates: the expected yields of one process in one fit region, and how they can change."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from math import prod

import numpy as np

from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.cells import Cells
from vcb_coffea.histograms.layout import NOMINAL, RESPONSE_PREFIX, Array
from vcb_coffea.statistics.model.model import DEPLETION_SUFFIX, Model, Scaling

Sides = tuple[Array, Array]
"""The factors on each bin at +1σ and −1σ."""
Smoother = Callable[[str, str, Array, Array], Array]
"""From a systematic, a group, and the nominal yields and log ratios, to smoothed log ratios."""


@dataclass(frozen=True)
class Template:
    region: str
    name: str
    """Its sample's, with more where the free factors cut that into parts."""
    sample: str
    factors: tuple[str, ...]
    yields: Array
    variations: dict[str, Sides]

    def expected(self, values: Mapping[str, float]) -> Array:
        return self.yields * prod(values[name] for name in self.factors)

    def is_signal(self, poi: str) -> bool:
        return poi in self.factors and not self.name.endswith(DEPLETION_SUFFIX)

    def times(self, scale: Array | float) -> "Template":
        return replace(self, yields=self.yields * scale)


def _ratio(varied: Array, nominal: Array) -> Array:
    """Where weights of both signs cancel, a ratio is noise, and the variation is left out."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = varied / nominal
    return np.where((ratio > 0.05) & (ratio < 20), ratio, 1.0)


def _sides(by_variation: Mapping[str, Array], name: str) -> Sides:
    nominal = by_variation[NOMINAL]
    up, down = (by_variation.get(f"{name}_{side}") for side in ("up", "down"))
    high = _ratio(up, nominal) if up is not None else None
    low = _ratio(down, nominal) if down is not None else None
    if high is None:
        assert low is not None
        return 1 / low, low
    return high, 1 / high if low is None else low


def log_effect(by_variation: Mapping[str, Array], name: str) -> Array:
    """The symmetric part of a systematic's effect."""
    up, down = _sides(by_variation, name)
    return np.asarray(np.log(up / down) / 2)


def systematics_of(cells: Cells) -> list[str]:
    names = (name for name in cells.variations if name != NOMINAL)
    every = dict.fromkeys(name.rpartition("_")[0] for name in names)
    return [name for name in every if not name.startswith(RESPONSE_PREFIX)]


def _varied(
    model: Model, region: str, cells: Cells, values: Array, smoother: Smoother | None
) -> Iterator[tuple[str, Array]]:
    """Each parameter's factors, as side × class × bin."""
    by_variation = dict(zip(cells.variations, values.swapaxes(0, 1), strict=True))
    limits = {entry.Name: entry for entry in model.entries if entry.Type == "NormPlusShape"}
    for name in filter(model.uses, systematics_of(cells)):
        entry, settings = limits.get(name), model.systematics.get(name)
        reached = np.array([not entry or model.acts_on(entry, region, c) for c in cells.labels])
        factors = np.array(_sides(by_variation, name))
        if smoother and settings and settings.is_smoothed:
            for group in set(cells.groups):
                own = reached & (np.array(cells.groups) == group)
                sums = {key: yields[own].sum(axis=0) for key, yields in by_variation.items()}
                effect = smoother(name, group, sums[NOMINAL], log_effect(sums, name))
                factors[:, own] = np.exp([effect, -effect])[:, None]
        yield (entry and entry.ModifierName) or name, np.where(reached[:, None], factors, 1.0)
    for entry in model.entries:
        if (rise := entry.Up.Normalization) is not None:
            fall = entry.Down.Normalization
            sides = np.array([1 + rise, 1 / (1 + rise) if fall is None else 1 + fall])
            reached = np.array([model.acts_on(entry, region, labels) for labels in cells.labels])
            yield entry.ModifierName or entry.Name, sides[:, None, None] ** reached[:, None]


def make_templates(
    model: Model, region: str, cells: Cells, members: Array | None, smoother: Smoother | None = None
) -> list[Template]:
    """For 1/fb. `members` is bins × cells, or None for a bin in each cell.

    A part with no yield is left out, as it would make pyhf give NaN.
    """
    values = cells.values if members is None else cells.values @ members.T
    nominal = values[:, cells.variations.index(NOMINAL)]
    factors: dict[str, Array] = defaultdict(lambda: np.ones((2, *nominal.shape)))
    for name, sides in _varied(model, region, cells, values, smoother):
        factors[name] = factors[name] * sides
    parts: dict[Scaling, list[int]] = defaultdict(list)
    for row, labels in enumerate(cells.labels):
        if (scaling := model.scaling(region, labels)) and nominal[row].any():
            parts[scaling].append(row)
    order = [entry.Name for entry in model.file.Samples]
    ordered = sorted(parts, key=lambda part: (order.index(part.sample), part))

    if len({model.part_name(part) for part in ordered}) < len(ordered):
        raise ConfigError(f"the {model.name} fit: Depletes must take each of its Samples whole")

    templates, stacked = [], np.reshape(list(factors.values()), (len(factors), 2, *nominal.shape))
    for part in ordered:
        rows, name = parts[part], model.part_name(part)
        yields = nominal[rows].sum(axis=0)
        ratios = _ratio((stacked[:, :, rows] * nominal[rows]).sum(axis=2), yields)
        moves = np.abs(ratios - 1).max(axis=(1, 2), initial=0) > 1e-9
        variations = {
            n: (up, down) for n, (up, down) in compress(zip(factors, ratios, strict=True), moves)
        }
        template = Template(region, name, part.sample, part.factors, yields, variations)
        # pyhf has no formulas. (1 − μr) / (1 − r) is exactly two templates, of which one has μ.
        for factor, r in part.depleted_by:
            template = template.times(1 / (1 - r * model.in_simulation(factor)))
            helper = replace(template.times(-r), name=name + DEPLETION_SUFFIX)
            templates.append(replace(helper, factors=(*part.factors, factor)))
        templates.append(template)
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
