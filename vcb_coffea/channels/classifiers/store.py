"""A trained classifier's folder: `folds.json`, and a folder for each fold."""

import json
from dataclasses import dataclass
from typing import Any

from vcb_coffea import files
from vcb_coffea.channels.classifiers.assignment import AssignmentClassifier
from vcb_coffea.channels.classifiers.transformer import TransformerClassifier
from vcb_coffea.errors import ModelError
from vcb_coffea.tagging.cards import load_model

FORMAT_VERSION = 2
INDEX_FILE = "folds.json"
WEIGHTS_FILE = "assignment.npz"
# Version 1 named one of its two channels, of which this one saw the W candidate.
_CHANNEL_WITH_CANDIDATE_IN_VERSION_1 = "boosted"

AnyClassifier = AssignmentClassifier | TransformerClassifier


@dataclass(frozen=True)
class StoredClassifier:
    classifier: AnyClassifier
    context: dict[str, Any] | None
    """The cuts, taggers and tag thresholds that it was trained with. Version 1 kept none."""

    @property
    def kind(self) -> str:
        return self.classifier.kind

    def save_index(self, folder: str) -> None:
        """Write the file that makes the fold folders in `folder` one classifier."""
        classifier = self.classifier
        index = {
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "sees_candidate": classifier.sees_candidate,
            "max_jets": classifier.max_jets,
            "mass_features": getattr(classifier, "mass_features", False),
            "sha256": classifier.checksums,
            "context": self.context,
        }
        files.write_text(f"{folder}/{INDEX_FILE}", json.dumps(index, indent=1) + "\n")


def fold_folder(folder: str, fold: int) -> str:
    return f"{folder}/fold_{fold}"


def read_folds(folder: str, folds: int, index: dict[str, Any]) -> AnyClassifier:
    places = [fold_folder(folder, fold) for fold in range(folds)]
    shape = index["max_jets"], index["sees_candidate"]
    if index["kind"] == "assignment":
        contents = tuple(files.read_bytes(f"{place}/{WEIGHTS_FILE}") for place in places)
        return AssignmentClassifier(*shape, contents)
    by_entry = index.get("format_version") == 1
    networks = tuple(map(load_model, places))
    return TransformerClassifier(*shape, networks, index["mass_features"], by_entry)


def load_classifier(folder: str) -> StoredClassifier:
    location = f"{folder}/{INDEX_FILE}"
    if not files.exists(location):
        raise ModelError(f"{folder}: not a trained classifier, as it has no {INDEX_FILE}")
    try:
        index = json.loads(files.read_text(location))
        files.check_format_version(index["format_version"], FORMAT_VERSION, location)
        if index["format_version"] == 1:
            sees_candidate = index["channel"] == _CHANNEL_WITH_CANDIDATE_IN_VERSION_1
            index |= {"kind": "transformer", "sees_candidate": sees_candidate, "context": None}
        stored = StoredClassifier(read_folds(folder, len(index["sha256"]), index), index["context"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{location}: damaged, or a fold is missing ({error})") from error
    if stored.classifier.checksums != index["sha256"]:
        raise ModelError(f"{folder}: its folds are not the ones that were trained together")
    return stored
