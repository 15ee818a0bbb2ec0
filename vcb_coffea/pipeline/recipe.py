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
from vcb_coffea.config.selection import Selection
from vcb_coffea.errors import InputError
from vcb_coffea.events.schema import JET_SCORES
from vcb_coffea.events.store import Header
from vcb_coffea.files import Location
from vcb_coffea.pipeline.keys import code_digest, digest
from vcb_coffea.sources.base import TagJob
from vcb_coffea.tagging.cards import Kind, Model, resolve_model
from vcb_coffea.tagging.inference import Backend
from vcb_coffea.training.provenance import seen_by

_ROLES: dict[str, tuple[Kind, tuple[str, ...]]] = {
    "sophon": ("large_r", ("d_bc",)),
    "sophon_ak4": ("small_r", JET_SCORES),
}


def _describe(model: Model, discriminants: tuple[str, ...]) -> dict[str, str]:
    card = model.card
    # What the discriminants do to fixed scores, so that rewording a card changes nothing.
    probes = np.eye(len(card.outputs)) + 0.01
    effect = [card.discriminant(name, probes).round(5) for name in discriminants]
    reading = digest(effect, card.inputs.max_particles)
    return {"name": card.name, "origin": card.origin, "sha256": model.sha256, "reading": reading}


def model_identity(described: dict[str, str]) -> tuple[str, str]:
    return described["sha256"], described["reading"]


@dataclass(frozen=True)
class TagRecipe:
    """The models are loaded, or downloaded, only once a file needs them."""

    selection: Selection = field(default_factory=Selection)
    models: Models = field(default_factory=Models)
    nanoaod: NanoAODSettings = field(default_factory=NanoAODSettings)

    @classmethod
    def of(
        cls,
        analysis: Analysis | None,
        sophon: Location | None = None,
        sophon_ak4: Location | None = None,
    ) -> "TagRecipe":
        """An analysis's recipe or else the paper's, with other models where they are given."""
        base = cls(analysis.selection, analysis.models, analysis.nanoaod) if analysis else cls()
        models = Models(
            sophon=os.fspath(sophon or base.models.sophon),
            sophon_ak4=os.fspath(sophon_ak4 or base.models.sophon_ak4),
        )
        return replace(base, models=models)

    @cached_property
    def _taggers(self) -> dict[str, Model]:
        return {r: resolve_model(getattr(self.models, r), kind) for r, (kind, _) in _ROLES.items()}

    @cached_property
    def _described(self) -> dict[str, dict[str, str]]:
        return {role: _describe(model, _ROLES[role][1]) for role, model in self._taggers.items()}

    def job(self, kind: str, backend: Backend) -> TagJob:
        taggers = self._taggers if kind == "delphes" else {}
        return TagJob(self.selection, backend, nanoaod=self.nanoaod, **taggers)

    def written(self, kind: str) -> dict[str, Any]:
        """What is stored with the events of one kind of source."""
        return {
            "selection": self.selection.model_dump(),
            "models": self._described if kind == "delphes" else {},
            "nanoaod": self.nanoaod.model_dump(mode="json") if kind == "nanoaod" else {},
            "code": code_digest("sources/**/*.py", "events/schema.py", "tagging/inputs.py"),
        }

    def refuse_training_files(self, headers: Iterable[Header]) -> None:
        """A tagger looks better than it is on the events that it learnt from."""
        inferred = [header for header in headers if header.stored_scores is None]
        for role, (kind, _) in _ROLES.items() if inferred else ():
            seen = seen_by(getattr(self.models, role), kind)
            for span in (span for header in inferred for span in header.origin["entries"]):
                if span["file_id"] in seen:
                    raise InputError(f"{span['file']}: models.{role} was trained on this file")

    def check(self, header: Header, location: str) -> None:
        """Refuse tagged events that this recipe would not have made."""
        stored, again = header.origin["recipe"], "tag its events again, or change the analysis"
        sections: dict[str, Any] = {"selection": self.selection}
        if header.origin["source"] == "nanoaod":
            sections["nanoaod"] = self.nanoaod
        for name, wanted in sections.items():
            then = flattened(wanted.parse(stored[name], location).model_dump())
            for key, value in flattened(wanted.model_dump()).items():
                if then.get(key) != value:
                    raise InputError(
                        f"{location}: made with {name}.{key} = {then.get(key)}, but the analysis "
                        f"has {value}; {again}"
                    )
        for role, model in stored["models"].items():
            if model_identity(model) != model_identity(wanted := self._described[role]):
                raise InputError(
                    f"{location}: made with {model['name']} ({model['sha256'][:8]}), but "
                    f"models.{role} is {wanted['name']} ({wanted['sha256'][:8]}); {again}"
                )


def recipe_key(written: dict[str, Any]) -> str:
    """Of all that changes the events. A model's name does not."""
    models = {role: model_identity(model) for role, model in written["models"].items()}
    return digest(written | {"models": models})
