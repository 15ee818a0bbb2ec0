"""The analysis file."""

import html
import io
import posixpath
import re
from collections import Counter
from typing import Annotated, Any, Self, get_args

from pydantic import Field, ValidationInfo, field_validator, model_validator
from ruamel.yaml import YAML

from vcb_coffea import files
from vcb_coffea.config.base import DistinctKeys, Section, flattened, refuse_twins
from vcb_coffea.config.channels import (
    Boosted,
    ChannelSettings,
    OwnSettings,
    Resolved,
    TagRegionSettings,
)
from vcb_coffea.config.conditions import Aliases
from vcb_coffea.config.fit import FitSettings
from vcb_coffea.config.fit_file import Identifier
from vcb_coffea.config.nanoaod import UNSET, NanoAODSettings
from vcb_coffea.config.samples import Name, Sample, dataset_name
from vcb_coffea.config.selection import Kept, Margins, Selection
from vcb_coffea.config.systematics import DEFAULT_SYSTEMATICS, Systematic, Variable

SHIPPED = "shipped"
_MODEL_WORDS = ("published", "compact")
_CLASSIFIER_FOLDERS = {"earlier", "trial"}
_RESERVED = re.compile(r"(mu|nominal)$|lambda_bc|ftag_|mc_stat_|closure_|response_", re.I)


class Models(Section):
    sophon: str = "published"
    """The large-R tagger: `published`, `compact`, a model folder or an ONNX file."""
    sophon_ak4: str = "published"
    """The small-R tagger, in the same forms."""


class Analysis(Section):
    """Everything that defines an analysis. Paths are relative to the file."""

    samples: Annotated[dict[Name, Sample], DistinctKeys] = Field(min_length=1, max_length=200)
    """Simulated samples and data, by name."""
    models: Models = Models()
    selection: Selection = Selection()
    margins: Margins = Margins()
    keep: Kept = ()
    """More [branches of the input files](sources.md#keeping-more-branches) for the events to
    carry, such as `PV_npvsGood`, `Jet_jetId` or `Muon_sip3d`."""
    tag_regions: TagRegionSettings = TagRegionSettings()
    boosted: Boosted = Boosted()
    resolved: Resolved = Resolved()
    processors: Annotated[dict[Identifier, str | None], DistinctKeys] = Field(
        default_factory=dict, validate_default=True
    )
    """Python files by channel name, as `file.py` or `file.py:Class`. `boosted` and `resolved` are
    the `shipped` ones unless named here; `null` turns one off."""
    channels: Annotated[dict[Identifier, OwnSettings], DistinctKeys] = Field(default_factory=dict)
    """Settings of your own channels, by their names under `processors`. A channel has the keys of
    [boosted](#boosted) or [resolved](#resolved), as its `topology` says, and takes from there
    those that it leaves out."""
    flavour_tag_uncertainties: str | None = None
    """A correctionlib file to use in place of the paper's Table B1."""
    systematics: Annotated[dict[Identifier, Systematic | None], DistinctKeys] = Field(
        default_factory=dict, max_length=200
    )
    """More uncertainties, by name. One with the name of a [default](measurement.md#systematics)
    takes its place, and `null` removes it."""
    tuning_fraction: float = Field(default=0.3, ge=0.05, le=0.95)
    """Share of simulated events that choose thresholds and binnings and train the tag response.
    The precision is quoted on the others."""
    nanoaod: NanoAODSettings = NanoAODSettings()
    fit: FitSettings = FitSettings()
    notes: tuple[str, ...] = ()
    """Sentences to show with every result."""

    @property
    def all_systematics(self) -> dict[str, Systematic]:
        """The defaults and the user's own, as far as a fit will use them."""
        every = DEFAULT_SYSTEMATICS | self.systematics
        unused = () if self.fit.measurement.enabled else ("measurement",)
        return {name: one for name, one in every.items() if one and one.only not in unused}

    def lineage(self, sample: str) -> Aliases:
        """A sample's name, then that of the one it replaces, and so on."""
        replaced = self.samples[sample].replaces
        return Aliases((sample, *(self.lineage(replaced) if replaced else ())))

    def acts_on(self, systematic: Systematic, sample: str) -> bool:
        return not systematic.samples or not {*systematic.samples}.isdisjoint(self.lineage(sample))

    @field_validator("systematics")
    @classmethod
    def _spelled_as_defaults(cls, named: dict[str, Any]) -> dict[str, Any]:
        # Otherwise `JES:` would count beside the default `jes`, and not in its place.
        refuse_twins(named)
        return {
            name.lower() if name.lower() in DEFAULT_SYSTEMATICS else name: systematic
            for name, systematic in named.items()
        }

    @field_validator("processors")
    @classmethod
    def _with_shipped(cls, named: dict[str, str | None]) -> dict[str, str | None]:
        # Otherwise `Boosted:` would add a channel, and the fits would use the shipped one.
        refuse_twins(named)
        folded = {name.lower(): spec for name, spec in named.items()}
        for name in folded.keys() & _CLASSIFIER_FOLDERS:
            raise ValueError(f"'{name}' is the name of a folder in the output; choose another")
        return {"boosted": SHIPPED, "resolved": SHIPPED} | folded

    @field_validator("channels")
    @classmethod
    def _are_of_processors(cls, own: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        refuse_twins(own)
        for name in map(str.lower, own):
            if isinstance(info.data.get(name), ChannelSettings):
                raise ValueError(f"the settings of {name} go under the top-level key `{name}`")
            if name not in info.data.get("processors", [name]):
                raise ValueError(f"nothing under `processors` is named '{name}'")
        return {name.lower(): settings for name, settings in own.items()}

    def for_channel(self, name: str, topology: str) -> Self:
        """As one channel's processor sees it, with its own settings in its topology's section."""
        if name not in self.channels:
            return self
        settings = getattr(self, topology).with_own(self.channels[name], f"channels.{name}")
        return self.model_copy(update={topology: settings})

    @model_validator(mode="after")
    def _names_refer_to_samples(self) -> Self:
        roles = {name: sample.role for name, sample in self.samples.items()}
        simulated = [name for name, role in roles.items() if role != "data"]
        for name, sample in self.samples.items():
            allowed = ("background",) if sample.role == "signal" else ("background", "signal")
            if sample.replaces is not None and roles.get(sample.replaces) not in allowed:
                raise ValueError(
                    f"samples.{name}.replaces: no background sample is named '{sample.replaces}'"
                )
        replaced = Counter(s.replaces for s in self.samples.values() if s.role == "signal")
        datasets = Counter(dataset_name(n, p) for n, s in self.samples.items() for p in s.parts)
        for inclusive, count in replaced.items():
            if count > 1:
                raise ValueError(f"samples: two signal samples replace '{inclusive}'; use slices")
        for name, count in datasets.items():
            if count > 1:
                raise ValueError(f"samples: '{name}' names both a sample and a slice")
        for name in (name for name in self.fit.inject.signals if roles.get(name) != "search"):
            raise ValueError(f"fit.inject.signals: no sample with `role: search` is named '{name}'")
        is_default = self.tag_regions.sample == TagRegionSettings().sample
        if self.tag_regions.sample not in simulated and not (
            is_default and self.tag_regions.thresholds
        ):
            raise ValueError(
                f"tag_regions.sample: no simulated sample is named '{self.tag_regions.sample}'; "
                "name your ttbar sample there, or pin tag_regions.thresholds"
            )
        return self

    @model_validator(mode="after")
    def _systematics_refer_to_samples(self) -> Self:
        simulated = [name for name, sample in self.samples.items() if sample.role != "data"]
        alternatives = {name for name in simulated if self.samples[name].role == "alternative"}
        used = {one.alternative for one in self.systematics.values() if one and one.alternative}
        for name in alternatives - used:
            raise ValueError(f"samples.{name}: no systematic has `alternative: {name}`")
        for name in used - alternatives:
            raise ValueError(f"systematics: no sample with `role: alternative` is named '{name}'")
        for name, systematic in self.systematics.items():
            if systematic is None:
                if name not in DEFAULT_SYSTEMATICS:
                    defaults = ", ".join(DEFAULT_SYSTEMATICS)
                    raise ValueError(f"systematics.{name}: is empty, and not one of {defaults}")
                continue
            if _RESERVED.match(name):
                raise ValueError(f"systematics.{name}: the fit uses that name itself")
            if systematic.variable not in (None, *get_args(Variable), *self.keep):
                raise ValueError(
                    f"systematics.{name}.variable: '{systematic.variable}' is not under `keep`, "
                    f"and not one of {', '.join(get_args(Variable))}"
                )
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
    anchor(tree["nanoaod"], "lumi_mask", (UNSET,))
    for systematic in filter(None, tree["systematics"].values()):
        anchor(systematic, "file")
    anchor(tree["fit"], "configurations")
    for name, section in analysis:
        if isinstance(section, ChannelSettings):
            anchor(tree[name]["classifier"], "model")
    for own in tree["channels"].values():
        if "model" in own.get("classifier", ()):
            anchor(own["classifier"], "model")
    return tree
