"""Completing a cabinetry configuration, writing its histograms and building its workspace."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cabinetry
import numpy as np
import yaml

from vcb_coffea.statistics.configuration import Configuration, limited_to
from vcb_coffea.statistics.interpolation import Array
from vcb_coffea.statistics.likelihood import Workspace
from vcb_coffea.statistics.minimise import FitError
from vcb_coffea.statistics.templates import Template

INPUTS = "fit_inputs"
_SIDES = ("Up", "Down")


def used_by(configuration: Configuration, templates: list[Template]) -> list[Template]:
    """The templates of the regions and samples that a configuration lists."""
    regions = [region["Name"] for region in configuration["Regions"]]
    wanted = {
        (region, sample["Name"])
        for sample in configuration["Samples"]
        for region in limited_to(sample, "Regions", regions)
    }
    return [template for template in templates if (template.region, template.sample) in wanted]


class WorkspaceWriter:
    """Writes the fits that share a label, such as 140 or 3000_shape, and so their histograms."""

    def __init__(self, out: Path, label: str) -> None:
        self.out, self.label = out, label
        self._folder = out / INPUTS / label
        self._saved: dict[str, Array] = {}

    def path(self, fit: str) -> str:
        return f"workspaces/{fit}_{self.label}.json"

    def write(
        self, fit: str, shipped: Configuration, templates: list[Template], data: dict[str, Array]
    ) -> Workspace:
        """Write the workspace, and in OUT/fit_inputs all that cabinetry needs to build it."""
        if not any(template.sample == "signal" for template in templates):
            raise FitError("no region of the fit's configuration has signal")
        self._folder.mkdir(parents=True, exist_ok=True)
        for region, counts in data.items():
            self._save(f"{region}_data_{fit}", counts, np.sqrt(counts))
        for template in templates:
            self._save(f"{template.region}_{template.sample}", template.yields, template.errors)

        complete = {
            "General": shipped["General"] | {"HistogramFolder": f"{INPUTS}/{self.label}"},
            "Regions": [region for region in shipped["Regions"] if region["Name"] in data],
            "Samples": [{"Name": f"data_{fit}", "Data": True}, *_samples(shipped, templates)],
            "NormFactors": list(_factors(shipped, templates)),
            "Systematics": list(self._systematics(shipped, templates)),
        }
        name = f"{INPUTS}/{fit}_{self.label}.yml"
        text = yaml.dump(
            complete, Dumper=yaml.CSafeDumper, sort_keys=False, default_flow_style=None
        )
        usage = f"# In the output folder: cabinetry workspace {name} workspace.json\n"
        (self.out / name).write_text(usage + text)

        built = _Builder(complete, self._folder, self._saved).build()
        stored = json.dumps(built, sort_keys=True, allow_nan=False)
        (self.out / "workspaces").mkdir(exist_ok=True)
        (self.out / self.path(fit)).write_text(stored)
        return dict(json.loads(stored))

    def _save(self, name: str, yields: Array, errors: Array) -> None:
        if name not in self._saved:
            self._saved[name], edges = yields, np.arange(len(yields) + 1.0)
            np.savez(self._folder / f"{name}.npz", yields=yields, stdev=errors, bins=edges)

    def _systematics(
        self, configuration: Configuration, templates: list[Template]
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
                    **self._effect(template, name, label),
                }

    def _effect(self, template: Template, name: str, label: str) -> Configuration:
        """A plain normalisation where all bins move alike, which needs no histograms."""
        sides = dict(zip(_SIDES, template.variations[name], strict=True))
        filled = template.yields != 0
        if all(np.ptp(factors[filled]) < 1e-9 for factors in sides.values()):
            sizes = {side: {"Normalization": float(f[filled][0] - 1)} for side, f in sides.items()}
            return {"Type": "Normalization", **sizes}
        for side, factors in sides.items():
            varied = template.yields * factors
            if not varied.sum() * template.yields.sum() > 0:
                raise FitError(f"{name} turns the sign of {template.sample} in {template.region}")
            self._save(
                f"{template.region}_{template.sample}_{label}_{side}", varied, template.errors
            )
        return {"Type": "NormPlusShape", "Up": {}, "Down": {}}


class _Builder(cabinetry.workspace.WorkspaceBuilder):
    """cabinetry's builder, without reading thousands of shape templates back from their files.

    The tests check that `cabinetry workspace` gives the same.
    """

    def __init__(self, configuration: Configuration, folder: Path, saved: dict[str, Array]) -> None:
        super().__init__(configuration)
        self.histogram_folder, self._saved = folder, saved

    def normplusshape_modifiers(
        self, region: Configuration, sample: Configuration, systematic: Configuration
    ) -> list[dict[str, Any]]:
        nominal, up, down = (
            self._saved[cabinetry.histo.name(region, sample, systematic, template=side)]
            for side in (None, "Up", "Down")
        )
        high, low = sum(up) / sum(nominal), sum(down) / sum(nominal)
        shapes = {"hi_data": list(up / high), "lo_data": list(down / low)}
        name = systematic["ModifierName"]
        return [
            {"name": name, "type": "normsys", "data": {"hi": high, "lo": low}},
            {"name": name, "type": "histosys", "data": shapes},
        ]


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
