"""What became of each thing that the user declared, so that none vanishes unnamed."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np

from vcb_coffea.config.fit_file import read_fit_files
from vcb_coffea.config.systematics import DEFAULT_SYSTEMATICS
from vcb_coffea.histograms.layout import Array
from vcb_coffea.results.records import Declaration, ProcessVariation, Variation
from vcb_coffea.statistics.binning.axes import filtered_cells
from vcb_coffea.statistics.inputs import FitInputs
from vcb_coffea.statistics.model.effects import systematics_of
from vcb_coffea.statistics.model.model import DEPLETION_SUFFIX, Model
from vcb_coffea.statistics.model.prediction import Prediction
from vcb_coffea.statistics.model.templates import Template

_CAUSES = {
    "empty": "nothing in a fit meets it, or it changes no event",
    "pruned": "its effect is below 0.5% of every bin's error",
    "unused": "none of the fits that have it was made",
}


def _unpruned(prediction: Prediction) -> list[Template]:
    return [template for part in prediction.parts for template in part.templates]


def _systematic_names(inputs: FitInputs, model: Model) -> list[str]:
    layouts = (inputs.histograms.channels[channel].layout for channel in model.file.channels)
    filled = (name for layout in layouts for name in systematics_of(layout.variations))
    own = (name for name, systematic in model.systematics.items() if systematic.per_bin is None)
    names = dict.fromkeys([*own, *(entry.Name for entry in model.entries), *filled])
    return list(filter(model.uses, names))


def declarations(inputs: FitInputs, predictions: Sequence[Prediction]) -> Iterator[Declaration]:
    """Of one fit, which was made at several luminosities."""
    model, templates = predictions[0].model, [t for p in predictions for t in _unpruned(p)]
    parameters: dict[str, set[str]] = defaultdict(set)
    for name, parameter in (pair for template in templates for pair in template.declared):
        parameters[name].add(parameter)
    kept = [{name for t in one.templates for name in t.variations} for one in predictions]
    record = partial(Declaration, fit=model.name, kind=model.method)
    for name in _systematic_names(inputs, model):
        own = parameters[name]
        pruned_at = [p.luminosity for p, k in zip(predictions, kept, strict=True) if not own & k]
        treated = (t.treatments.get(n, ()) for p in predictions for t in p.templates for n in own)
        yield record(
            name=name,
            section="systematic",
            status="used" if len(pruned_at) < len(predictions) else "pruned" if own else "empty",
            pruned_at=sorted(set(pruned_at)) if own else [],
            treatments=sorted(set().union(*treated)),
        )
    scaling = {
        (name, template.name.endswith(DEPLETION_SUFFIX) and name == template.factors[-1])
        for template in templates
        for name in template.factors
    }
    for factor in model.norm_factors:
        found = {factor.Name: (factor.Name, False) in scaling}
        if factor.Depletes and factor.Depletes.Only in (None, model.method):
            found[f"{factor.Name}.Depletes"] = (factor.Name, True) in scaling
        for name, acts in found.items():
            yield record(name=name, section="factor", status="used" if acts else "empty")
    for entry in (one for one in model.file.Samples if one.Only in (None, model.method)):
        has_events = any(template.sample == entry.Name for template in templates)
        yield record(name=entry.Name, section="process", status="used" if has_events else "empty")
    for region in model.file.regions_of(model.method):
        layout = inputs.histograms.channels[region.channel].layout.regions[region.region]
        has_bins = filtered_cells(region, layout).any()
        yield record(name=region.Name, section="region", status="used" if has_bins else "empty")


def _own_names(inputs: FitInputs, fitted: Collection[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """By section, what the user wrote. A default that has nothing to act on is no surprise."""
    shipped = [
        entry
        for file in read_fit_files(None).values()
        for entry in (*file.Systematics, *file.NormFactors, *file.Samples, *file.Regions)
    ]
    for model in inputs.models.values():
        if model.method == "measurement" and not inputs.settings.measurement.enabled:
            continue
        for name, systematic in model.systematics.items():
            if systematic.per_bin is None and systematic != DEFAULT_SYSTEMATICS.get(name):
                yield "systematic", name
        processes = [one for one in model.file.Samples if one.Only in (None, model.method)]
        for section, entries in (
            ("systematic", model.entries),
            ("factor", model.norm_factors),
            ("process", processes),
        ):
            yield from ((section, entry.Name) for entry in entries if entry not in shipped)
        for factor in model.norm_factors:
            if factor.Depletes and factor not in shipped and not factor.Depletes.Only:
                yield "factor", f"{factor.Name}.Depletes"
        # A region of a fit that gave no workspace has a reason of its own.
        regions = (
            model.file.regions_of(model.method) if (model.name, model.method) in fitted else ()
        )
        yield from (("region", entry.Name) for entry in regions if entry not in shipped)


def unused_warnings(inputs: FitInputs, declared: Sequence[Declaration]) -> Iterator[str]:
    """For the user's own declarations that are in no fit."""
    by_name: dict[tuple[str, str], list[Declaration]] = defaultdict(list)
    for declaration in declared:
        by_name[declaration.section, declaration.name].append(declaration)
    lost: dict[str, list[str]] = defaultdict(list)
    fitted = {(declaration.fit, declaration.kind) for declaration in declared}
    for section, name in dict.fromkeys(_own_names(inputs, fitted)) if declared else ():
        statuses = {declaration.status for declaration in by_name[section, name]}
        if "used" not in statuses:
            lost[max(statuses, default="unused")].append(name)
    for status, names in lost.items():
        yield f"Declared, but in no fit, as {_CAUSES[status]}: {', '.join(names)}."


def _rounded(values: Array) -> list[float]:
    return [float(f"{value:.5g}") for value in values]


def _process_variation(
    prediction: Prediction, templates: Sequence[Template], parameter: str
) -> ProcessVariation:
    size = len(prediction.asimov)
    nominal, varied = np.zeros(size), np.zeros((4, size))
    for template in templates:
        bins, unmoved = prediction.regions[template.region], np.ones((2, len(template.yields)))
        used = template.variations.get(parameter, unmoved)
        nominal[bins] += template.yields
        varied[:, bins] += template.yields * [*used, *template.as_filled.get(parameter, used)]
    factors = np.divide(varied, nominal, np.ones_like(varied), where=nominal != 0)
    up, down, raw_up, raw_down = map(_rounded, factors)
    if (raw_up, raw_down) == (up, down):
        return ProcessVariation(up=up, down=down)
    return ProcessVariation(up=up, down=down, raw_up=raw_up, raw_down=raw_down)


def variations(predictions: Sequence[Prediction]) -> Iterator[Variation]:
    """Each parameter's effect, in the first of these fits that it acts in."""
    drawn: set[str] = set()
    for prediction in predictions:
        templates = [t for t in _unpruned(prediction) if not t.name.endswith(DEPLETION_SUFFIX)]
        moved: dict[str, dict[str, None]] = defaultdict(dict)
        for template in templates:
            for _, parameter in sorted(template.declared):
                moved[parameter][template.sample] = None
        for parameter in sorted(moved.keys() - drawn):
            yield Variation(
                parameter=parameter,
                fit=prediction.model.name,
                kind=prediction.model.method,
                regions={name: at.stop - at.start for name, at in prediction.regions.items()},
                processes={
                    name: _process_variation(
                        prediction, [t for t in templates if t.sample == name], parameter
                    )
                    for name in moved[parameter]
                },
            )
        drawn.update(moved)
