"""The ONNX file beside a state dict, whose scores show how the weights are to be read."""

import os
import posixpath

import numpy as np

from vcb_coffea import files
from vcb_coffea.errors import ModelError
from vcb_coffea.tagging.batches import open_session
from vcb_coffea.tagging.external_data import read_whole
from vcb_coffea.tagging.inputs import MAX_PARTICLES
from vcb_coffea.tagging.plan import declared_layout, first_line, run
from vcb_coffea.training.export import TOLERANCE, torch_scores
from vcb_coffea.training.networks import Network
from vcb_coffea.training.random_jets import random_jets


class Companion:
    def __init__(self, location: str) -> None:
        self.location = location
        content = read_whole(location)
        try:
            session = open_session(content, threads=1)
            layout = declared_layout(session, MAX_PARTICLES)
            jets = random_jets(16, None, np.random.default_rng(0))
            self._jets = jets.take(slice(None), layout.length)
            self._scores = run(session, layout, self._jets)
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise ModelError(f"{location}: cannot be run on jets: {first_line(error)}") from error

    def agrees_with(self, network: Network, n_regression: int) -> bool:
        expected = self._scores[:, : network.n_outputs]  # latent values may follow
        found = torch_scores(network, self._jets, n_regression)
        return found.shape == expected.shape and np.allclose(found, expected, TOLERANCE, TOLERANCE)


def folder_of(weights: files.Location) -> str:
    """Of the name as given: in the hub's cache, its link leads away from the files beside it."""
    return files.absolute(posixpath.dirname(os.fspath(weights)))


def companions_of(weights: files.Location) -> list[Companion]:
    """The ONNX file with the state dict's name, or else all in its folder."""
    folder = folder_of(weights)
    fs, path = files.filesystem(folder)
    listed = map(posixpath.basename, fs.ls(path, detail=False))
    names = sorted(name for name in listed if name.casefold().endswith(".onnx"))
    stem = posixpath.splitext(posixpath.basename(os.fspath(weights)))[0]
    namesakes = [name for name in names if posixpath.splitext(name)[0] == stem]
    return [Companion(posixpath.join(folder, name)) for name in namesakes or names]
