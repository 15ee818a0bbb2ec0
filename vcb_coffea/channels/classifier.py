"""An event classifier: one network for each fold, none of which scores an event that it saw."""

import json
from dataclasses import dataclass
from typing import Self

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea import files
from vcb_coffea.channels.classifier_inputs import classifier_inputs
from vcb_coffea.errors import ModelError
from vcb_coffea.events.identity import fold_by_entry, fold_of
from vcb_coffea.tagging.cards import Model, load_model
from vcb_coffea.tagging.inference import Backend, predict

FORMAT_VERSION = 2
INDEX_FILE = "folds.json"


def fold_folder(folder: str, fold: int) -> str:
    return f"{folder}/fold_{fold}"


@dataclass(frozen=True)
class FoldedClassifier:
    channel: str
    max_jets: int
    networks: tuple[Model, ...]
    """Network i was trained without the events of fold i."""
    mass_features: bool = False
    folds_by_entry: bool = False
    """Format version 1 took folds from an event's file and entry."""

    def score(self, events: ak.Array, backend: Backend) -> NDArray[np.float32]:
        inputs = classifier_inputs(events, self.channel, self.max_jets, self.mass_features)
        fold = (fold_by_entry if self.folds_by_entry else fold_of)(events, len(self.networks))
        score = np.zeros(len(events), dtype=np.float32)
        for index, network in enumerate(self.networks):
            score[fold == index] = predict(network, inputs.take(fold == index), backend)[:, 0]
        return score

    def save_index(self, folder: str) -> None:
        """Write the file that makes the fold folders in `folder` one classifier."""
        index = {
            "format_version": FORMAT_VERSION,
            "channel": self.channel,
            "max_jets": self.max_jets,
            "mass_features": self.mass_features,
            "sha256": [network.sha256 for network in self.networks],
        }
        files.write_text(f"{folder}/{INDEX_FILE}", json.dumps(index, indent=1) + "\n")

    @classmethod
    def load(cls, folder: str) -> Self:
        location = f"{folder}/{INDEX_FILE}"
        if not files.exists(location):
            raise ModelError(f"{folder}: not a trained classifier, as it has no {INDEX_FILE}")
        index = json.loads(files.read_text(location))
        files.check_format_version(index.get("format_version"), FORMAT_VERSION, location)
        networks = tuple(load_model(fold_folder(folder, i)) for i in range(len(index["sha256"])))
        if [network.sha256 for network in networks] != index["sha256"]:
            raise ModelError(f"{folder}: its folds are not the ones that were trained together")
        return cls(
            index["channel"],
            index["max_jets"],
            networks,
            index["mass_features"],
            index["format_version"] == 1,
        )
