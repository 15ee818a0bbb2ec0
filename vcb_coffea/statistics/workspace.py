"""Completing a cabinetry configuration, writing its histograms and building its workspace."""

import json
from collections.abc import Iterator
from pathlib import Path

import cabinetry
import numpy as np
import yaml

from vcb_coffea.statistics.configuration import Configuration, limited_to
from vcb_coffea.statistics.interpolation import Array
from vcb_coffea.statistics.likelihood import Workspace
from vcb_coffea.statistics.minimise import FitError
from vcb_coffea.statistics.templates import Template

INPUTS = "fit_inputs"


def used_by(configuration: Configuration, templates: list[Template]) -> list[Template]:
    """The templates of the regions and samples that a configuration lists."""
    regions = [region["Name"] for region in configuration["Regions"]]
    wanted = {
        (region, sample["Name"])
        for sample in configuration["Samples"]
        for region in limited_to(sample, "Regions", regions)
    }
    return [template for template in templates if (template.region, template.sample) in wanted]


def write_workspace(
    configuration: Configuration,
    templates: list[Template],
    data: dict[str, Array],
    out: Path,
    name: str,
) -> Workspace:
    """Write OUT/workspaces/NAME.json, and in OUT/fit_inputs all that cabinetry built it from."""
    if not any(template.sample == "signal" for template in templates):
        raise FitError("no region of the fit's configuration has signal")
    folder = out / INPUTS / name
    folder.mkdir(parents=True, exist_ok=True)
    data_sample = next(sample for sample in configuration["Samples"] if sample.get("Data"))
    for region, counts in data.items():
        _save(folder, region, data_sample["Name"], counts, np.sqrt(counts))
    for template in templates:
        _save(folder, template.region, template.sample, template.yields, template.errors)

    general = configuration["General"] | {"HistogramFolder": f"{INPUTS}/{name}"}
    complete = {
        "General": general,
        "Regions": [region for region in configuration["Regions"] if region["Name"] in data],
        "Samples": [data_sample, *_samples(configuration, templates)],
        "NormFactors": list(_factors(configuration, templates)),
        "Systematics": list(_systematics(configuration, templates, folder)),
    }
    text = yaml.dump(complete, Dumper=yaml.CSafeDumper, sort_keys=False, default_flow_style=None)
    usage = f"# In the output folder: cabinetry workspace {INPUTS}/{name}.yml workspace.json\n"
    (out / INPUTS / f"{name}.yml").write_text(usage + text)

    here = complete | {"General": general | {"HistogramFolder": str(folder)}}
    workspace: Workspace = cabinetry.workspace.build(here, with_validation=False)
    stored = json.dumps(workspace, sort_keys=True, allow_nan=False)
    (out / "workspaces").mkdir(exist_ok=True)
    (out / "workspaces" / f"{name}.json").write_text(stored)
    return dict(json.loads(stored))


def _save(folder: Path, region: str, label: str, yields: Array, errors: Array) -> None:
    name = cabinetry.histo.name({"Name": region}, {"Name": label}, {})
    np.savez(folder / f"{name}.npz", yields=yields, stdev=errors, bins=np.arange(len(yields) + 1.0))


def _reached(entry: Configuration, templates: list[Template]) -> list[Template]:
    return [
        template
        for template in templates
        if limited_to(entry, "Regions", [template.region])
        and limited_to(entry, "Samples", [template.sample])
    ]


def _samples(configuration: Configuration, templates: list[Template]) -> Iterator[Configuration]:
    for sample in configuration["Samples"]:
        if regions := [one.region for one in templates if one.sample == sample["Name"]]:
            yield sample | {"Regions": regions}


def _factors(configuration: Configuration, templates: list[Template]) -> Iterator[Configuration]:
    for factor in configuration["NormFactors"]:
        if factor["Name"] == "mu":
            lower, upper = factor.get("Bounds", (0, 10))
            yield factor | {"Bounds": [max(lower, _lowest_mu(templates)), upper]}
        elif _reached(factor, templates):
            yield factor


def _lowest_mu(templates: list[Template]) -> float:
    """Negative mu keeps intervals and scans clear of a boundary, while yields stay positive."""
    lowest = -np.inf
    for region in {template.region for template in templates}:
        own = [template for template in templates if template.region == region]
        constant = np.sum([template.expected(0, 1) for template in own], axis=0)
        slope = np.sum([template.expected(1, 1) for template in own], axis=0) - constant
        lowest = (-0.9 * constant[slope > 0] / slope[slope > 0]).max(initial=lowest)
    return min(float(lowest), 0.0)


def _systematics(
    configuration: Configuration, templates: list[Template], folder: Path
) -> Iterator[Configuration]:
    listed = {entry["Name"]: entry for entry in configuration["Systematics"]}
    for name in dict.fromkeys(name for template in templates for name in template.variations):
        listed.setdefault(name, {"Name": name, "Type": "NormPlusShape"})
    for name, entry in listed.items():
        reached = _reached(entry, templates)
        if entry["Type"] == "Normalization":
            yield from [entry] if reached else []
            continue
        moved = [template for template in reached if name in template.variations]
        for position, template in enumerate(moved):
            # Entry names must differ. General.Fixed finds a parameter through the plain one.
            label = f"{name}-{position}" if position else name
            yield {
                "Name": label,
                "ModifierName": entry.get("ModifierName", name),
                "Regions": template.region,
                "Samples": template.sample,
                **_effect(template, name, label, folder),
            }


def _effect(template: Template, name: str, label: str, folder: Path) -> Configuration:
    """A plain normalisation where all bins move alike, which needs no histograms."""
    sides = dict(zip(("Up", "Down"), template.variations[name], strict=True))
    filled = template.yields != 0
    if all(np.ptp(factors[filled]) < 1e-9 for factors in sides.values()):
        sizes = {side: {"Normalization": float(f[filled][0] - 1)} for side, f in sides.items()}
        return {"Type": "Normalization", **sizes}
    for side, factors in sides.items():
        varied = template.yields * factors
        if not varied.sum() * template.yields.sum() > 0:
            raise FitError(f"{name} turns the sign of {template.sample} in {template.region}")
        _save(folder, template.region, f"{template.sample}_{label}_{side}", varied, template.errors)
    return {"Type": "NormPlusShape", "Up": {}, "Down": {}}
