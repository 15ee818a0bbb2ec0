"""A model is an ONNX file and a card that says what it takes and what its outputs mean."""

import hashlib
import io
import os
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from ruamel.yaml import YAML

from vcb_coffea import files
from vcb_coffea.config.base import Section
from vcb_coffea.errors import ModelError
from vcb_coffea.files import Location
from vcb_coffea.resources import bundled
from vcb_coffea.tagging.external_data import data_files, read_whole
from vcb_coffea.tagging.formulas import parse_formula
from vcb_coffea.tagging.inputs import FEATURES, LARGE_R_SCALE_PT, MAX_PARTICLES

FORMAT_VERSION = 1
CARD_FILE = "card.yml"
ONNX_FILE = "model.onnx"
Kind = Literal["small_r", "large_r", "event"]
_PUBLISHED = {"large_r": "sophon", "small_r": "sophon_ak4"}


class Inputs(Section):
    features: PositiveInt = len(FEATURES)
    """Features for each particle. Jet taggers take the 17 of the published ones."""
    max_particles: Annotated[int, Field(gt=0, le=4096)] = MAX_PARTICLES
    """Particles past this many, by falling pT, are dropped."""


class HubFile(Section):
    repository: str
    """A repository on the Hugging Face hub."""
    folder: str
    """The folder in it that holds the ONNX file."""


class ModelCard(Section):
    format_version: int = FORMAT_VERSION
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,79}$")]
    """Letters, digits, `_`, `.` and `-`. Its name on a Triton server starts with this."""
    kind: Kind
    inputs: Inputs = Inputs()
    classes: Annotated[tuple[str, ...], Field(min_length=1)]
    """The first outputs, in order: probabilities that add up to one."""
    regression: tuple[str, ...] = ()
    """Outputs that follow the classes."""
    latent: NonNegativeInt = 0
    """How many more outputs the file may have after those. They are dropped."""
    groups: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Sums of classes, which are listed by name or by a pattern such as `QCD_*`."""
    discriminants: dict[str, str] = Field(default_factory=dict)
    """Weighted sums of groups or classes, or ratios of two such sums."""
    origin: str = ""
    """Who trained it, on what."""
    hub: HubFile | None = None
    """Where to download the ONNX file, if the folder has none."""
    sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")] | None = None
    """Of the ONNX file, with any external weights inside it. Checked on loading."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(set(self.outputs)) < len(self.outputs):
            raise ValueError("a name is repeated in classes and regression")
        for group, patterns in self.groups.items():
            if not patterns:
                raise ValueError(f"groups.{group}: is empty")
            for pattern in patterns:
                if not self._matching(pattern):
                    raise ValueError(f"groups.{group}: no class matches '{pattern}'")
        for name, text in self.discriminants.items():
            try:
                formula = parse_formula(text)
            except ValueError as error:
                raise ValueError(f"discriminants.{name}: {error}") from error
            for term in formula.numerator | (formula.denominator or {}):
                if not self.members(term):
                    raise ValueError(f"discriminants.{name}: '{term}' is not a group or a class")
        return self

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the columns that `predict` returns."""
        return self.classes + self.regression

    @property
    def scale_to_pt(self) -> PositiveFloat | None:
        return LARGE_R_SCALE_PT if self.kind == "large_r" else None

    def _matching(self, pattern: str) -> list[int]:
        if pattern in self.classes:
            return [self.classes.index(pattern)]
        return [i for i, name in enumerate(self.classes) if fnmatchcase(name, pattern)]

    def members(self, name: str) -> list[int]:
        """The columns of a group, or else of the class with that name."""
        patterns = self.groups.get(name, (name,))
        return sorted({column for pattern in patterns for column in self._matching(pattern)})

    def discriminant(self, name: str, scores: NDArray[Any]) -> NDArray[np.float32]:
        """One of the card's discriminants, from the (N, outputs) scores of `predict`."""
        self.require(name)
        return self.evaluate(self.discriminants[name], scores)

    def require(self, *discriminants: str) -> None:
        if missing := [name for name in discriminants if name not in self.discriminants]:
            raise ModelError(
                f"model {self.name} has no discriminant {', '.join(missing)}; add it to its card"
            )

    def evaluate(self, formula: str, scores: NDArray[Any]) -> NDArray[np.float32]:
        """Any formula over the card's groups. A ratio is 0 where its numerator is."""
        try:
            parsed = parse_formula(formula)
        except ValueError as error:
            raise ModelError(f"model {self.name}: {error}") from error
        values = self._weighted_sum(parsed.numerator, scores)
        with np.errstate(divide="ignore", over="ignore"):
            if parsed.denominator is not None:
                below = self._weighted_sum(parsed.denominator, scores)
                np.divide(values, below, out=values, where=values != 0)
            result = values.astype(np.float32)
        if not np.isfinite(result).all():
            raise ModelError(f"model {self.name}: {formula} is not finite for some jets")
        return result

    def _weighted_sum(
        self, weights: Mapping[str, float], scores: NDArray[Any]
    ) -> NDArray[np.float64]:
        # Column by column, so that a jet's value does not depend on how many others there are.
        total = np.zeros(len(scores))
        for name, weight in weights.items():
            if not (columns := self.members(name)):
                raise ModelError(f"model {self.name} has no group or class '{name}'")
            for column in columns:
                total += weight * scores[:, column].astype(np.float64)
        return total


@dataclass(frozen=True)
class Model:
    """Whole in itself, so that it can be sent to a worker that shares no disk."""

    card: ModelCard
    onnx: bytes = field(repr=False)

    def __post_init__(self) -> None:
        if names := data_files(self.onnx):
            raise ModelError(
                f"model {self.card.name}: its weights are in {names[0]}, not among these bytes; "
                "read it with load_model or resolve_model"
            )

    @cached_property
    def sha256(self) -> str:
        """Of the ONNX file, which holds every weight."""
        return hashlib.sha256(self.onnx).hexdigest()

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that changes a score: the weights, or how they are read."""
        meaning = self.card.model_dump_json(exclude={"name", "origin", "hub", "sha256"})
        return hashlib.sha256((self.sha256 + meaning).encode()).hexdigest()


def _inside(folder: Location, name: str) -> str:
    return posixpath.join(files.absolute(folder), name)


def _is_onnx(name: str) -> bool:
    return name.casefold().endswith(".onnx")


def load_card(folder: Location) -> ModelCard:
    location = _inside(folder, CARD_FILE)
    if not files.exists(location):
        raise ModelError(f"{folder}: not a model folder, as it has no {CARD_FILE}")
    written = files.read_yaml(location)
    if isinstance(written, dict) and isinstance(written.get("format_version"), int):
        # Before validation: a newer card may have keys that this release does not know.
        files.check_format_version(written["format_version"], FORMAT_VERSION, location)
    card = ModelCard.parse(written, location)
    files.check_format_version(card.format_version, FORMAT_VERSION, location)
    return card


def load_model(folder: Location) -> Model:
    """The model in a folder. One whose card names a hub repository is downloaded and cached."""
    card = load_card(folder)
    location = _inside(folder, ONNX_FILE)
    if files.exists(location):
        model = Model(card, read_whole(location))
    elif card.hub is not None:
        from vcb_coffea.tagging.hub import download

        model = Model(card, read_whole(str(download(card.hub.repository, card.hub.folder))))
    else:
        raise ModelError(f"{folder}: has a card but no {ONNX_FILE}")
    if card.sha256 is not None and card.sha256.lower() != model.sha256:
        raise ModelError(
            f"{folder}: the ONNX file does not have the sha256 that its card states, "
            f"but {model.sha256}"
        )
    return model


def save_model(folder: Location, card: ModelCard, onnx: bytes) -> Model:
    """Write a model folder, with the file's checksum in the card."""
    model = Model(card.model_copy(update={"sha256": hashlib.sha256(onnx).hexdigest()}), onnx)
    writer = YAML(typ="safe", pure=True)
    writer.representer.sort_base_mapping_type_on_output = False
    writer.width = 100
    text = io.StringIO()
    content = model.card.model_dump(mode="json", exclude_defaults=True)
    writer.dump({"format_version": card.format_version} | content, text)
    files.write_bytes(_inside(folder, ONNX_FILE), onnx)
    files.write_text(_inside(folder, CARD_FILE), text.getvalue())
    return model


def published_card(kind: Kind) -> ModelCard:
    """The card of Sophon (large_r) or SophonAK4 (small_r). Nothing is downloaded."""
    return load_card(bundled("models") / _PUBLISHED[kind])


def resolve_model(spec: Location, kind: Kind | None = None, base: Location = ".") -> Model:
    """`published`, `compact`, a model folder, or an ONNX file in the published layout.

    Relative paths start from `base`. With no `kind`, only a model folder will do.
    """
    word = spec.strip().casefold() if isinstance(spec, str) else None
    location = files.absolute(spec, base)
    parent, name = posixpath.split(os.fspath(spec))
    if _is_onnx(name) and not _is_onnx(location):
        # In the hub's cache the name is a link to a file that is called by its hash.
        location = _inside(files.absolute(parent, base), name)
    is_onnx = _is_onnx(location)
    if word in ("published", "compact") or is_onnx:
        if kind not in _PUBLISHED:
            raise ModelError(f"{spec}: give a model folder, with its {CARD_FILE}")
        if not is_onnx:
            prefix = "compact_" if word == "compact" else ""
            return load_model(bundled("models") / (prefix + _PUBLISHED[kind]))
    if not files.exists(location):
        raise ModelError(
            f"{spec}: no such model; use published, compact, a model folder or an ONNX file"
        )
    if is_onnx:
        assert kind is not None
        origin = f"The file {posixpath.basename(location)}, read in the published layout"
        own = {"name": f"custom_{_PUBLISHED[kind]}", "origin": origin, "hub": None, "sha256": None}
        return Model(published_card(kind).model_copy(update=own), read_whole(location))
    model = load_model(location)
    if kind is not None and model.card.kind != kind:
        raise ModelError(f"{spec}: a {model.card.kind} model, where a {kind} one is needed")
    return model
