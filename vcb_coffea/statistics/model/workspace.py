"""A complete cabinetry configuration, the histograms that it reads, and its workspace."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import cabinetry
import numpy as np

from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.layout import Array
from vcb_coffea.statistics.model.fit_inputs import INPUTS, write_inputs
from vcb_coffea.statistics.model.prediction import Prediction
from vcb_coffea.statistics.model.templates import Template

_SIDES = ("Up", "Down")
#: Within the 255 characters that a file's name can have.
_LONGEST_KEY = 240
#: Free factors start this far, relatively, from their nominal values. A fit of Asimov data would
#: otherwise start at its minimum, where MINUIT shrinks its steps until rounding spoils its errors.
START_OFFSET = 1e-4

Configuration = dict[str, Any]
Workspace = dict[str, Any]


def build_workspace(
    prediction: Prediction, data: Array, out: Path | None = None, name: str = ""
) -> Workspace:
    """With `out`, also write workspaces/NAME.json, and in fit_inputs/ what it is built from."""
    model, scale, names = prediction.model, prediction.scale, prediction.channel_names
    regions = {names[region]: bins for region, bins in prediction.regions.items()}
    templates = [
        replace(
            template.times(scale[regions[names[template.region]]]), region=names[template.region]
        )
        for template in prediction.templates
    ]
    histograms: dict[str, Array] = {}
    for region, bins in regions.items():
        _add(histograms, f"{region}_data", (data * scale)[bins])
    for template in templates:
        _add(histograms, f"{template.region}_{template.name}", template.yields)
    samples: dict[str, list[str]] = {}
    for template in templates:
        samples.setdefault(template.name, []).append(template.region)
    systematics = list(_systematics(templates, histograms))
    _refuse_clashing_files(histograms)
    factors = list(_factors(prediction, templates))
    parameters = {entry["Name"] for entry in (*factors, *systematics)}
    fixed = [one.model_dump() for one in model.file.General.Fixed if one.Name in parameters]
    complete = {
        "General": {
            "Measurement": model.name,
            "POI": model.poi,
            "InputPath": "unused",
            "HistogramFolder": f"{INPUTS}/{name}",
            **({"Fixed": fixed} if fixed else {}),
        },
        "Regions": [{"Name": region} for region in regions],
        "Samples": [
            {"Name": "data", "Data": True},
            *({"Name": n, "Regions": r, "DisableStaterror": True} for n, r in samples.items()),
        ],
        "NormFactors": factors,
        "Systematics": systematics,
    }
    stored = json.dumps(_Builder(complete, histograms).build(), sort_keys=True, allow_nan=False)
    if out is not None:
        write_inputs(out, name, complete, histograms, {r: scale[b] for r, b in regions.items()})
        (out / "workspaces").mkdir(exist_ok=True)
        (out / "workspaces" / f"{name}.json").write_text(stored)
    return dict(json.loads(stored))


def _add(histograms: dict[str, Array], key: str, yields: Array) -> None:
    if key in histograms:
        raise ConfigError(
            "cabinetry joins the names of a region and a process with _, and two pairs make "
            f"{key}; rename one of them in the fit files"
        )
    histograms[key] = yields


def _refuse_clashing_files(keys: Iterable[str]) -> None:
    """Each histogram is a file, for which cabinetry takes NAME_modified if there is one."""
    seen: dict[str, str] = {}
    for key in keys:
        other = seen.setdefault(key.casefold().removesuffix("_modified"), key)
        if other != key or len(key) > _LONGEST_KEY:
            problem = f"cannot tell {other} from {key}" if other != key else f"cannot store {key}"
            raise ConfigError(
                f"cabinetry {problem}; give that region, process or systematic another name"
            )


def _systematics(
    templates: list[Template], histograms: dict[str, Array]
) -> Iterator[Configuration]:
    """An entry for each template that a parameter moves. Shapes are added to `histograms`."""
    moved: dict[str, list[Template]] = defaultdict(list)
    for template in templates:
        for name in template.variations:
            moved[name].append(template)
    for name, own in moved.items():
        for position, one in enumerate(own):
            # Entry names must differ. General.Fixed finds a parameter through the plain one.
            label = f"{name}-{position}" if position else name
            entry = {
                "Name": label,
                "ModifierName": name,
                "Regions": one.region,
                "Samples": one.name,
            }
            sides, filled = dict(zip(_SIDES, one.variations[name], strict=True)), one.yields != 0
            if any(np.ptp(factors[filled]) > 1e-9 for factors in sides.values()):
                for side, factors in sides.items():
                    key = f"{one.region}_{one.name}_{label}_{side}"
                    _add(histograms, key, one.yields * factors)
                yield entry | {"Type": "NormPlusShape", "Up": {}, "Down": {}}
            else:
                sizes = {s: {"Normalization": float(f[filled][0] - 1)} for s, f in sides.items()}
                yield entry | {"Type": "Normalization", **sizes}


def _factors(prediction: Prediction, templates: list[Template]) -> Iterator[Configuration]:
    model = prediction.model
    held = {one.Name: one.Value for one in model.file.General.Fixed}
    for factor in model.norm_factors:
        if reached := [one for one in templates if factor.Name in one.factors]:
            lower, upper = factor.Bounds
            if lower < 0:
                lower = max(lower, _lowest(prediction, factor.Name))
            start = min(factor.Nominal * (1 + START_OFFSET), (factor.Nominal + upper) / 2)
            yield {
                "Name": factor.Name,
                "Regions": list(dict.fromkeys(one.region for one in reached)),
                "Samples": list(dict.fromkeys(one.name for one in reached)),
                "Nominal": held.get(factor.Name, max(start, lower)),
                "Bounds": [lower, upper],
            }


def _lowest(prediction: Prediction, factor: str) -> float:
    """A negative value keeps intervals and scans clear of a bound, while yields stay positive."""
    model = prediction.model
    constant, at_one = np.zeros((2, len(prediction.asimov)))
    for template in prediction.templates:
        for total, value in ((constant, 0.0), (at_one, 1.0)):
            values = model.nominal | {factor: value}
            total[prediction.regions[template.region]] += template.expected(values)
    slope = at_one - constant
    return min(float((-0.9 * constant[slope > 0] / slope[slope > 0]).max(initial=-np.inf)), 0.0)


class _Builder(cabinetry.workspace.WorkspaceBuilder):
    """cabinetry's builder, with thousands of histograms in memory and not each in its file.

    The tests check that `cabinetry workspace` gives the same.
    """

    def __init__(self, configuration: Configuration, histograms: dict[str, Array]) -> None:
        super().__init__(configuration)
        self._histograms = histograms

    def channels(self) -> list[dict[str, Any]]:
        entries: dict[tuple[str, str], list[Configuration]] = {}
        for entry in self.config["Systematics"]:
            entries.setdefault((entry["Regions"], entry["Samples"]), []).append(entry)
        channels = []
        for region in self.config["Regions"]:
            samples = []
            for sample in (
                s for s in self.config["Samples"] if region["Name"] in s.get("Regions", ())
            ):
                key = f"{region['Name']}_{sample['Name']}"
                modifiers = self.normfactor_modifiers(region, sample)
                for entry in entries.get((region["Name"], sample["Name"]), ()):
                    modifiers += self._modifiers(key, entry)
                data = self._histograms[key].tolist()
                samples.append({"name": sample["Name"], "data": data, "modifiers": modifiers})
            channels.append({"name": region["Name"], "samples": samples})
        return channels

    def _modifiers(self, key: str, entry: Configuration) -> list[dict[str, Any]]:
        if entry["Type"] == "Normalization":
            return [self.normalization_modifier(entry)]
        nominal, name = self._histograms[key], entry["ModifierName"]
        up, down = (self._histograms[f"{key}_{entry['Name']}_{side}"] for side in _SIDES)
        high, low = sum(up) / sum(nominal), sum(down) / sum(nominal)
        shapes = {"hi_data": list(up / high), "lo_data": list(down / low)}
        return [
            {"name": name, "type": "normsys", "data": {"hi": high, "lo": low}},
            {"name": name, "type": "histosys", "data": shapes},
        ]

    def observations(self) -> list[dict[str, Any]]:
        names = (region["Name"] for region in self.config["Regions"])
        return [{"name": name, "data": self._histograms[f"{name}_data"].tolist()} for name in names]
