"""The cuts and models that make tagged events, and whether kept events were made with them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from vcb_coffea.config.analysis import Analysis, Models
from vcb_coffea.config.base import flattened
from vcb_coffea.config.nanoaod import NanoAODSettings
from vcb_coffea.config.selection import Margins, Selection
from vcb_coffea.errors import InputError
from vcb_coffea.events.origin import ModelStamp, Recipe
from vcb_coffea.events.schema import JET_SCORES
from vcb_coffea.events.store import Header
from vcb_coffea.files import Location
from vcb_coffea.pipeline.cache.keys import digest
from vcb_coffea.pipeline.inputs.tagging_version import TAGGING_VERSIONS
from vcb_coffea.resources import bundled
from vcb_coffea.sources.base import TagJob
from vcb_coffea.sources.nanoaod_cuts import read_lumi_mask
from vcb_coffea.tagging.cards import ONNX_FILE, Kind, Model, load_card, resolve_model
from vcb_coffea.tagging.inference import Backend
from vcb_coffea.tagging.provenance import EventSources, training_events

_ROLES: dict[str, tuple[Kind, tuple[str, ...]]] = {
    "sophon": ("large_r", ("d_bc",)),
    "sophon_ak4": ("small_r", JET_SCORES),
}


def _describe(model: Model, discriminants: tuple[str, ...]) -> ModelStamp:
    card = model.card
    # What the discriminants do to fixed scores, so that rewording a card changes nothing.
    probes = np.eye(len(card.outputs)) + 0.01
    effect = [card.discriminant(name, probes).round(5) for name in discriminants]
    reading = digest(effect, card.inputs.max_particles)
    return ModelStamp(name=card.name, origin=card.origin, sha256=model.sha256, reading=reading)


def _where_bundled(model: ModelStamp) -> str:
    """The weights of earlier releases stay in the package, to be named."""
    folders = (file.parent for file in bundled("models").glob(f"*/{ONNX_FILE}"))
    found = [folder for folder in folders if load_card(folder).sha256 == model.sha256]
    return f". Those weights are in {found[0]}" if found else ""


@dataclass(frozen=True)
class TagRecipe:
    """The models are loaded, or downloaded, only once a file needs them."""

    selection: Selection = field(default_factory=Selection)
    models: Models = field(default_factory=Models)
    nanoaod: NanoAODSettings = field(default_factory=NanoAODSettings)
    margins: Margins = field(default_factory=Margins)
    keep: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        analysis: Analysis | None,
        sophon: Location | None = None,
        sophon_ak4: Location | None = None,
    ) -> "TagRecipe":
        """An analysis's recipe or else the paper's, with other models where they are given."""
        base = cls()
        if analysis:
            margins = analysis.margins.holding(analysis.selection)
            base = cls(
                analysis.selection, analysis.models, analysis.nanoaod, margins, analysis.keep
            )
        models = Models(
            sophon=os.fspath(sophon or base.models.sophon),
            sophon_ak4=os.fspath(sophon_ak4 or base.models.sophon_ak4),
        )
        return replace(base, models=models)

    @cached_property
    def _taggers(self) -> dict[str, Model]:
        return {r: resolve_model(getattr(self.models, r), kind) for r, (kind, _) in _ROLES.items()}

    @cached_property
    def _described(self) -> dict[str, ModelStamp]:
        return {role: _describe(model, _ROLES[role][1]) for role, model in self._taggers.items()}

    @cached_property
    def _lumi_mask(self) -> str | None:
        location = self.nanoaod.lumi_mask_file
        return read_lumi_mask(location) if location else None

    @cached_property
    def _nanoaod(self) -> NanoAODSettings:
        """As they act: the mask by its content, and what is left out as if it were declined."""
        mask = self._lumi_mask and digest(self._lumi_mask)
        acting = {"lumi_mask": mask, "require": self.nanoaod.require or ()}
        return self.nanoaod.model_copy(update=acting)

    def job(self, kind: str, backend: Backend) -> TagJob:
        taggers: dict[str, Any] = self._taggers if kind == "delphes" else {}
        return TagJob(
            self.selection,
            backend,
            nanoaod=self.nanoaod,
            margins=self.margins,
            keep=self.keep,
            lumi_mask=self._lumi_mask if kind == "nanoaod" else None,
            **taggers,
        )

    def written(self, kind: str) -> Recipe:
        """What is stored with the events of one kind of source."""
        return Recipe(
            selection=self.selection,
            margins=self.margins,
            keep=self.keep,
            models=self._described if kind == "delphes" else {},
            nanoaod=self._nanoaod.model_dump(mode="json") if kind == "nanoaod" else {},
            code=f"{kind} {TAGGING_VERSIONS[kind]}",
        )

    def refuse_training_files(self, headers: Iterable[Header]) -> None:
        """A tagger looks better than it is on the events that it learnt from."""
        inferred = [header for header in headers if header.stored_scores is None]
        for role, (kind, _) in _ROLES.items() if inferred else ():
            seen = training_events(getattr(self.models, role), kind)
            for origin in (header.origin for header in inferred):
                given = EventSources.of(
                    (span.file_id for span in origin.entries), origin.simulation
                )
                if seen.overlaps(given):
                    name = origin.entries[0].file
                    raise InputError(f"{name}: models.{role} was trained on this file's events")

    def identity_of(self, role: str) -> tuple[str, str]:
        return self._described[role].identity

    def check(self, header: Header, location: str) -> None:
        """Refuse tagged events that this recipe would not have made."""
        stored, again = header.origin.recipe, "tag its events again, or change the analysis"
        header.contents.require_cuts(self.selection, location)
        if header.origin.source == "nanoaod":
            made = {"require": (), "lumi_mask": None} | stored.nanoaod
            then = flattened(NanoAODSettings.parse(made, location).model_dump())
            idle = {"lumi_mask"} if header.contents.is_simulated else set()
            for key, value in flattened(self._nanoaod.model_dump(exclude=idle)).items():
                if then.get(key) != value:
                    raise InputError(
                        f"{location}: made with nanoaod.{key} = {then.get(key)}, but the analysis "
                        f"has {value}; {again}"
                    )
        for role, model in stored.models.items():
            if model.identity != (wanted := self._described[role]).identity:
                raise InputError(
                    f"{location}: made with {model.name} ({model.sha256[:8]}), but "
                    f"models.{role} is {wanted.name} ({wanted.sha256[:8]}); {again}"
                    + _where_bundled(model)
                )


def recipe_key(written: Recipe) -> str:
    """Of all that changes the events. A model's name does not, nor a cut within the margins."""
    models = {role: model.identity for role, model in written.models.items()}
    movable = {"jet": {"min_pt"}, "w_candidate": {"min_pt", "min_msd", "max_msd"}}
    left_out: dict[str, Any] = {"models": True, "selection": movable if written.margins else {}}
    return digest(written.model_dump(mode="json", exclude=left_out), models)
