"""The analysis file."""

import html
import io
import posixpath
import re
from collections import Counter
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator
from ruamel.yaml import YAML

from vcb_coffea import files
from vcb_coffea.config.base import Section, flattened
from vcb_coffea.config.channels import Boosted, Resolved, TagRegionSettings
from vcb_coffea.config.fit import FitSettings
from vcb_coffea.config.nanoaod import NanoAODSettings
from vcb_coffea.config.samples import Name, Sample, dataset_name
from vcb_coffea.config.selection import Margins, Selection
from vcb_coffea.config.systematics import Systematic

SHIPPED = "shipped"
_MODEL_WORDS = ("published", "compact")
_RESERVED = re.compile(r"(mu|nominal)$|lambda_bc|ftag_|staterror_|mc_stat_", re.I)

Identifier = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,59}$")]


class Models(Section):
    sophon: str = "published"
    """The large-R tagger: `published`, `compact`, a model folder or an ONNX file."""
    sophon_ak4: str = "published"
    """The small-R tagger, in the same forms."""


class Analysis(Section):
    """Everything that defines an analysis. Paths are relative to the file."""

    samples: dict[Name, Sample] = Field(min_length=1, max_length=200)
    """Simulated samples and data, by name."""
    models: Models = Models()
    selection: Selection = Selection()
    margins: Margins = Margins()
    tag_regions: TagRegionSettings = TagRegionSettings()
    boosted: Boosted = Boosted()
    resolved: Resolved = Resolved()
    processors: dict[Identifier, str | None] = Field(default_factory=dict, validate_default=True)
    """Python files by channel name, as `file.py` or `file.py:Class`. `boosted` and `resolved` are
    the `shipped` ones unless named here; `null` turns one off."""
    flavour_tag_uncertainties: str | None = None
    """A correctionlib file to use in place of the paper's Table B1."""
    systematics: dict[Identifier, Systematic] = Field(default_factory=dict, max_length=50)
    """More uncertainties, by name."""
    tuning_fraction: float = Field(default=0.3, ge=0.05, le=0.95)
    """Share of simulated events that choose thresholds and binnings. The precision is quoted on
    the others."""
    nanoaod: NanoAODSettings = NanoAODSettings()
    fit: FitSettings = FitSettings()
    notes: tuple[str, ...] = ()
    """Sentences to show with every result."""

    @field_validator("processors", "systematics", mode="before")
    @classmethod
    def _empty_heading(cls, value: Any) -> Any:
        return {} if value is None else value

    @field_validator("processors")
    @classmethod
    def _with_shipped(cls, named: dict[str, str | None]) -> dict[str, str | None]:
        # Otherwise `Boosted:` would add a channel, and the fits would use the shipped one.
        folded = {name.lower(): spec for name, spec in named.items()}
        if len(folded) < len(named):
            raise ValueError("two names differ only in letter case")
        return {"boosted": SHIPPED, "resolved": SHIPPED} | folded

    @model_validator(mode="after")
    def _names_refer_to_samples(self) -> Self:
        roles = {name: sample.role for name, sample in self.samples.items()}
        simulated = [name for name, role in roles.items() if role != "data"]
        for name, sample in self.samples.items():
            if sample.replaces is not None and roles.get(sample.replaces) != "background":
                raise ValueError(
                    f"samples.{name}.replaces: no background sample is named '{sample.replaces}'"
                )
        replaced = Counter(sample.replaces for sample in self.samples.values() if sample.replaces)
        datasets = Counter(dataset_name(n, p) for n, s in self.samples.items() for p in s.parts)
        for name, count in replaced.items():
            if count > 1:
                raise ValueError(f"samples: two signal samples replace '{name}'; use slices")
        for name, count in datasets.items():
            if count > 1:
                raise ValueError(f"samples: '{name}' names both a sample and a slice")
        if self.tag_regions.thresholds is None and self.tag_regions.sample not in simulated:
            raise ValueError(
                f"tag_regions.sample: no simulated sample is named '{self.tag_regions.sample}'; "
                "name your ttbar sample there, or pin tag_regions.thresholds"
            )
        for name, systematic in self.systematics.items():
            if _RESERVED.match(name):
                raise ValueError(f"systematics.{name}: the fit uses that name itself")
            if unknown := set(systematic.samples).difference(simulated):
                raise ValueError(
                    f"systematics.{name}.samples: no simulated sample is named '{min(unknown)}'"
                )
        return self

    @model_validator(mode="after")
    def _data_has_one_source(self) -> Self:
        has_sample = any(sample.role == "data" for sample in self.samples.values())
        if has_sample and self.fit.observed is None:
            raise ValueError("fit.observed.luminosity: needed with a data sample")
        if self.fit.observed is not None and has_sample == (self.fit.observed.counts is not None):
            raise ValueError("fit.observed: give either counts or a sample with `role: data`")
        return self

    @classmethod
    def load(cls, location: files.Location) -> "Analysis":
        """Read an analysis file, making its paths absolute."""
        folder = posixpath.dirname(files.absolute(location))
        return cls.parse(_anchored(cls.read(location), folder), location)

    def changed(self, **sections: Any) -> "Analysis":
        """A validated copy with some nested values replaced: `changed(fit={"vcb_sm": 0.04})`."""
        return self.parse(_merged(self.model_dump(), sections), "changed settings")

    def to_yaml(self) -> str:
        writer, text = YAML(typ="safe", pure=True), io.StringIO()
        writer.default_flow_style = None
        writer.representer.sort_base_mapping_type_on_output = False
        writer.dump(self.model_dump(mode="json"), text)
        return text.getvalue()

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th style='text-align:left'>{html.escape(key)}</th>"
            f"<td style='text-align:left'>{html.escape(str(value))}</td></tr>"
            for key, value in flattened(self.model_dump(mode="json", exclude_none=True)).items()
        )
        return f"<table>{rows}</table>"


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def _anchored(analysis: Analysis, folder: str) -> dict[str, Any]:
    def anchor(section: dict[str, Any], key: str, words: tuple[str, ...] = ()) -> None:
        if (text := section[key]) is not None:
            is_word = text.lower() in words
            section[key] = text.lower() if is_word else files.typed_path(text, folder)

    tree = analysis.model_dump()
    for sample in tree["samples"].values():
        for part in (sample, *sample["slices"].values()):
            part["files"] = [files.typed_glob(pattern, folder) for pattern in part["files"]]
    for role in tree["models"]:
        anchor(tree["models"], role, _MODEL_WORDS)
    for name in tree["processors"]:
        anchor(tree["processors"], name, (SHIPPED,))
    anchor(tree, "flavour_tag_uncertainties")
    anchor(tree["fit"], "configurations")
    for channel in ("boosted", "resolved"):
        anchor(tree[channel]["classifier"], "model")
    return tree
