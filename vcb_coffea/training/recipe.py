"""A recipe says how to train a jet tagger: on which jets, into which classes, with what network."""

from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from vcb_coffea import files
from vcb_coffea.config.base import Section
from vcb_coffea.errors import ConfigError
from vcb_coffea.tagging.cards import ModelCard, published_card
from vcb_coffea.tagging.inputs import MAX_PARTICLES
from vcb_coffea.training.jets import Jets
from vcb_coffea.training.labels import KINDS, Truth, label_names
from vcb_coffea.training.settings import Adversary, Architecture, Optimisation

REGRESSION_OUTPUTS = ("pt_correction", "pt_q16", "pt_q84")
_BUNDLED = Path(__file__).parent / "recipes"
Edges = Annotated[tuple[float, ...], Field(min_length=2, max_length=101)]


class JetCuts(Section):
    min_pt: NonNegativeFloat = 15.0
    max_pt: PositiveFloat = 14_000.0
    max_abs_eta: PositiveFloat = 2.5
    min_msd: NonNegativeFloat = 0.0
    max_msd: PositiveFloat = 14_000.0

    def passes(self, jets: Jets) -> NDArray[np.bool_]:
        passed: NDArray[np.bool_] = (
            (jets.pt >= self.min_pt)
            & (jets.pt < self.max_pt)
            & (np.abs(jets.eta) < self.max_abs_eta)
            & (jets.msd >= self.min_msd)
            & (jets.msd < self.max_msd)
        )
        return passed


class Share(Section):
    classes: tuple[str, ...] = Field(min_length=1)
    """Classes, by name or pattern, that are reweighted as one."""
    weight: PositiveFloat = 1.0
    """Their share of the training, relative to the other entries."""


class Reweighting(Section):
    """Jets are drawn so that every share has the same distribution in the binned variables."""

    bins: dict[Literal["pt", "abs_eta", "msd"], Edges] = Field(max_length=2)
    """Bin edges. Jets outside them count in the first or last bin."""
    shape: Literal["flat", "pooled"] = "flat"
    """The common distribution: equal bins, or that of all the jets, which wastes fewer."""
    max_weight: float = Field(default=10.0, ge=1)
    """No jet is drawn more than this many times as often as its share's average."""
    shares: tuple[Share, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _edges_rise(self) -> Self:
        for variable, edges in self.bins.items():
            if any(low >= high for low, high in pairwise(edges)):
                raise ValueError(f"the edges of {variable} must rise")
        return self


class Recipe(Section):
    name: str
    """The name in the model's card."""
    description: str = ""
    truth: Truth
    """How jets are labelled, which also fixes their radius and the format of the files."""
    jets: JetCuts = JetCuts()
    max_particles: int = Field(default=MAX_PARTICLES, ge=1, le=MAX_PARTICLES)
    """Only this many leading constituents are used, in training and in inference."""
    classes: dict[str, tuple[str, ...]] | None = Field(default=None, min_length=2)
    """The truth labels of each class, by name or pattern. Jets with other labels are left out.

    By default the classes, groups and discriminants are those of the published tagger.
    """
    groups: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """As in a model card."""
    discriminants: dict[str, str] = Field(default_factory=dict)
    """As in a model card."""
    reweighting: Reweighting | None = None
    architecture: Architecture
    optimisation: Optimisation = Optimisation()
    adversary: Adversary | None = None
    regression_weight: NonNegativeFloat = 0.0
    """Above zero, the network also learns the generator jet's pT and its 16% and 84% quantiles."""
    validation_fraction: float = Field(default=0.2, gt=0, lt=1)
    """The share of events that only choose the best epoch."""
    training_fraction: float = Field(default=1.0, gt=0, le=1)
    """The share of the other events that is used. Lower it to measure a learning curve."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.classes is None and self.truth not in ("jetclass2", "two_body"):
            raise ValueError(f"truth {self.truth} needs classes")
        if self.regression_weight and KINDS[self.truth] != "small_r":
            raise ValueError("the pT regression is for small-R jets")
        try:
            self.card()
        except ConfigError as error:
            raise ValueError(str(error)) from error
        self.class_of_label()
        self.share_of_class()
        return self

    def card(self, origin: str = "") -> ModelCard:
        content: dict[str, Any] = {
            "name": self.name,
            "kind": KINDS[self.truth],
            "inputs": {"max_particles": self.max_particles},
            "classes": tuple(self.classes or ()),
            "regression": REGRESSION_OUTPUTS if self.regression_weight else (),
            "groups": self.groups,
            "discriminants": self.discriminants,
            "origin": origin,
        }
        if self.classes is None:
            published = published_card(KINDS[self.truth])
            content["classes"] = published.classes
            content["groups"] = published.groups | self.groups
            content["discriminants"] = published.discriminants | self.discriminants
        return ModelCard.parse(content, "its model card")

    def class_of_label(self) -> NDArray[np.int64]:
        """For each of `label_names(truth)`, the index of its class, or -1."""
        labels = label_names(self.truth)
        if self.classes is None:
            return np.arange(len(labels))
        return _assign(labels, list(self.classes.values()), "truth label", "class")

    def share_of_class(self) -> NDArray[np.int64]:
        classes = self.card().classes
        if self.reweighting is None:
            return np.zeros(len(classes), dtype=np.int64)
        shares = _assign(classes, [s.classes for s in self.reweighting.shares], "class", "share")
        if (shares < 0).any():
            raise ValueError(f"class '{classes[int(shares.argmin())]}' is in no reweighting share")
        return shares


def _assign(
    names: tuple[str, ...], patterns: list[tuple[str, ...]], member: str, owner: str
) -> NDArray[np.int64]:
    """The position of the one list of patterns that each name matches, or -1."""
    owners = np.full(len(names), -1, dtype=np.int64)
    for position, listed in enumerate(patterns):
        for pattern in listed:
            matches = [i for i, name in enumerate(names) if fnmatchcase(name, pattern)]
            if not matches:
                raise ValueError(f"no {member} matches '{pattern}'")
            for i in matches:
                if owners[i] not in (-1, position):
                    raise ValueError(f"{member} '{names[i]}' is in more than one {owner}")
                owners[i] = position
    return owners


def bundled_recipes() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob("*.yml"))


def _bundled(name: object) -> Path | None:
    word = str(name).strip().casefold()
    return _BUNDLED / f"{word}.yml" if word in bundled_recipes() else None


def _folded(key: object) -> str:
    return str(key).strip().casefold()


def _changed(base: dict[Any, Any], changes: dict[Any, Any], nested: bool = True) -> dict[Any, Any]:
    """Sections of settings change key by key. Lists, tables and a new `kind` replace the old."""
    result = dict(changes)
    given = {_folded(key): key for key in changes}
    for key, value in base.items():
        if key not in given:
            result[key] = value
            continue
        new = changes[given[key]]
        is_settings = key not in ("classes", "groups", "discriminants")
        if nested and is_settings and isinstance(value, dict) and isinstance(new, dict):
            kinds = {_folded(kind) for name, kind in new.items() if _folded(name) == "kind"}
            if kinds <= {value.get("kind")}:
                result[given[key]] = _changed(value, new, nested=False)
    return result


def _resolved(content: Any, origin: files.Location) -> Any:
    keys = [k for k in content if _folded(k) == "based_on"] if isinstance(content, dict) else []
    if not keys:
        return content
    changes = dict(content)
    name = changes.pop(keys[0])
    if (base := _bundled(name)) is None:
        raise ConfigError(f"{origin}: based_on is one of {', '.join(bundled_recipes())}")
    return _changed(_resolved(files.read_yaml(base), base), changes)


def parse_recipe(content: Any, origin: files.Location = "recipe") -> Recipe:
    """A recipe from its keys. With `based_on: NAME` they are changes to a bundled one."""
    return Recipe.parse(_resolved(content, origin), origin)


def load_recipe(spec: files.Location) -> Recipe:
    """A bundled recipe by name, or a YAML file."""
    location = _bundled(spec) or spec
    if not files.exists(location):
        raise ConfigError(f"{spec}: no such file, and not one of {', '.join(bundled_recipes())}")
    return parse_recipe(files.read_yaml(location), spec)


def is_analysis(spec: files.Location) -> bool:
    """Whether this names an analysis file, not a recipe."""
    if _bundled(spec) or not files.exists(spec):
        return False
    content = files.read_yaml(spec)
    return isinstance(content, dict) and "samples" in map(_folded, content)
