"""All of one fit's bins at one luminosity, in the form that its workspace takes.

MINUIT's errors go wrong where a bin has millions of events, from rounding in the Poisson term. So
each bin's own relative error σ, from the simulation and the floor, is not a parameter. Instead
the bin's yields and data are scaled by 1 / (1 + Nσ²), which gives its Poisson term that variance.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from vcb_coffea.histograms.layout import Array
from vcb_coffea.statistics.model.binned import Binned, region_slices
from vcb_coffea.statistics.model.correlations import split_covariance
from vcb_coffea.statistics.model.model import Model
from vcb_coffea.statistics.model.templates import Template, linearised

SIMULATION_PREFIX = "mc_stat_"
#: An effect below this share of every bin's error is left out.
_NEGLIGIBLE = 0.005


def simulation_covariance(parts: Sequence[Binned]) -> Array:
    """For 1/fb. Entries have no event in common, but they do share the tag response."""
    covariance = block_diag(*(part.covariance + np.diag(part.own_variance) for part in parts))
    replicas = max(len(part.response) for part in parts)
    padded = [np.pad(part.response, ((0, replicas - len(part.response)), (0, 0))) for part in parts]
    return np.asarray(covariance + np.hstack(padded).T @ np.hstack(padded))


def _pruned(template: Template, error: Array, *points: Mapping[str, float]) -> Template:
    """Without the variations, or the shapes of variations, that change nothing.

    They are judged where the free factors make the template largest, as at a search's limit.
    """
    yields = [template.yields, *map(template.expected, points)]
    size, variations = np.abs(yields).max(axis=0), {}
    sides = np.reshape(list(template.variations.values()), (-1, 2, len(size)))
    means = np.repeat(sides @ size[:, None] / size.sum(), len(size), axis=2)
    shapes, effects = ((np.abs(sides - b) * size / error).max(axis=(1, 2)) for b in (means, 1))
    for row, name in enumerate(template.variations):
        if shapes[row] > 2 * _NEGLIGIBLE:
            variations[name] = template.variations[name]
        elif effects[row] > _NEGLIGIBLE:
            variations[name] = means[row, 0], means[row, 1]
    return replace(template, variations=variations)


def _representable(template: Template, scale: Array) -> Template:
    """cabinetry divides a variation's total by the nominal one, and pyhf takes the logarithm.

    With yields of both signs that ratio can be negative, and then only the mean change is kept.
    """
    yields, size = template.yields * scale, np.abs(template.yields * scale)
    if (yields >= 0).all() or (yields <= 0).all():
        return template
    variations, treatments = dict(template.variations), dict(template.treatments)
    for name, sides in template.variations.items():
        if (np.array(sides) @ yields * yields.sum() <= 0).any():
            up, down = (np.full_like(side, side @ size / size.sum()) for side in sides)
            variations[name], treatments[name] = (up, down), {*treatments.get(name, ()), "bounded"}
    return replace(template, variations=variations, treatments=treatments)


def _with_shifts(templates: Sequence[Template], shifts: Array, model: Model) -> list[Template]:
    """One region's templates, with parameters that move the bins' totals by `shifts` events.

    The fewest templates that make up half of every bin carry them, which keeps workspaces small.
    """
    yields = np.array([template.expected(model.nominal) for template in templates])
    shares = yields / yields.sum(axis=0)
    carriers = np.zeros(len(templates), bool)
    while (covered := shares[carriers].sum(axis=0)).min() < 0.5:
        carriers[np.where(carriers, -np.inf, shares[:, covered.argmin()]).argmax()] = True
    # With the fit in their names, `pyhf combine` does not tie two workspaces' terms together.
    added = {
        f"{SIMULATION_PREFIX}{model.name}_{number}": (np.exp(shift), np.exp(-shift))
        for number, shift in enumerate(shifts / yields[carriers].sum(axis=0), start=1)
        if np.abs(shift).max() > 1e-9
    }
    return [
        replace(template, variations=template.variations | added) if carries else template
        for template, carries in zip(templates, carriers, strict=True)
    ]


@dataclass(frozen=True)
class Prediction:
    model: Model
    parts: Sequence[Binned]
    luminosity: float
    regions: dict[str, slice]
    templates: list[Template]
    """In events."""
    asimov: Array
    simulation_variance: Array
    """Relative, and only the part that no two bins share."""

    @classmethod
    def of(
        cls, model: Model, parts: Sequence[Binned], luminosity: float, injected: Mapping[str, float]
    ) -> Self:
        """`injected` are the free factors' true values, for the Asimov data."""
        bins = [one for part in parts for one in part.bins]
        regions = region_slices(bins)
        templates = [t.times(luminosity) for part in parts for t in part.templates]
        linear = linearised(model, templates, regions, len(bins))
        total, shifts = linear.total, np.reshape(list(linear.shifts.values()), (-1, len(bins)))
        counting = total + (model.floor * total) ** 2
        names = sorted(linear.slopes, key=lambda name: name != model.poi)
        independent, shared = split_covariance(
            simulation_covariance(parts) * luminosity**2,
            np.diag(counting) + shifts.T @ shifts,
            np.array([linear.slopes[name] for name in names]),
            total,
        )
        asimov, finished, error = np.zeros(len(bins)), [], np.sqrt(counting + independent)
        for region, place in regions.items():
            own = [template for template in templates if template.region == region]
            asimov[place] = sum(template.expected(injected) for template in own)
            own = _with_shifts(own, shared[:, place], model)
            # A count keeps every term, however small.
            is_count = model.method == "count" and len(error[place]) == 1
            points = model.nominal, injected
            finished += own if is_count else [_pruned(one, error[place], *points) for one in own]
        whole = cls(model, parts, luminosity, regions, finished, asimov, independent / total**2)
        scale = whole.scale
        return replace(
            whole, templates=[_representable(t, scale[regions[t.region]]) for t in finished]
        )

    def depletion(self, strength: float) -> Array:
        """How the background changes as the POI rises from 0 to this strength."""
        poi, change = self.model.poi, np.zeros(len(self.asimov))
        for one in self.templates:
            if poi in one.factors and not one.is_signal(poi):
                change[self.regions[one.region]] += one.expected(
                    self.model.nominal | {poi: strength}
                )
        return change

    @property
    def own_variance(self) -> Array:
        """Each bin's relative variance that no parameter stands for."""
        return self.simulation_variance + self.model.floor**2

    @property
    def scale(self) -> Array:
        """From events to the workspace's units."""
        return np.asarray(1 / (1 + self.asimov * self.own_variance))

    @property
    def channel_names(self) -> dict[str, str]:
        """What the workspace calls each region, so that no scaled yield passes for events."""
        suffix = "_scaled" if self.own_variance.any() else ""
        return {region: region + suffix for region in self.regions}
