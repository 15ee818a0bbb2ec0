"""Classifiers that were trained elsewhere: a function, ONNX files or XGBoost models."""

import hashlib
import os
import sys
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from vcb_coffea import files
from vcb_coffea.channels.classifiers.base import Classifier
from vcb_coffea.errors import ModelError
from vcb_coffea.tagging.inference import Backend

OfEvents = Callable[[ak.Array], Any]
Files = files.Location | Sequence[files.Location]
_REAL_TENSORS = ("tensor(float)", "tensor(double)")


def _numbers(values: Any, what: str) -> NDArray[Any]:
    array = ak.to_numpy(values) if isinstance(values, ak.Array) else np.asanyarray(values)
    if np.ma.is_masked(array):
        raise ModelError(f"{what} is None for some events; use ak.fill_none, as in training")
    return np.asarray(array)


class _Folded(Classifier):
    """Model i scores the events of fold i, so it must have been trained on the other folds."""

    def __init__(self, n_folds: int, fold: OfEvents | None) -> None:
        if not n_folds:
            raise ModelError(f"{type(self).__name__} needs a model, or one for each fold")
        self._n_folds, self._fold = n_folds, fold

    @property
    def n_folds(self) -> int:
        return self._n_folds

    def fold(self, events: ak.Array) -> NDArray[np.int64]:
        if self._fold is None:
            return super().fold(events)
        fold = _numbers(self._fold(events), "`fold`")
        if fold.shape != (len(events),) or not np.isin(fold, range(self.n_folds)).all():
            raise ModelError(f"`fold` must give each event a number from 0 to {self.n_folds - 1}")
        return fold.astype(np.int64)

    def score(self, events: ak.Array, backend: Backend) -> NDArray[Any]:
        fold, score = self.fold(events), np.zeros(len(events))
        for number in np.unique(fold):
            rows = fold == number
            found = _numbers(self._score_fold(number, events[rows]), "the score")
            if found.shape not in ((rows.sum(),), (rows.sum(), 1)):
                raise ModelError(
                    f"a classifier must give one score for each event, but {rows.sum()} events "
                    f"gave an array of shape {found.shape}"
                )
            score[rows] = found.ravel()
        return score

    @abstractmethod
    def _score_fold(self, fold: int, events: ak.Array) -> Any: ...


class FunctionClassifier(_Folded):
    """Any function from events to scores between 0 and 1.

    Args:
        functions: One function, or one for each fold.
        fold: Gives each event's fold. The default is `fold_of`.
    """

    kind = "function"

    def __init__(
        self, functions: OfEvents | Sequence[OfEvents], *, fold: OfEvents | None = None
    ) -> None:
        self._functions = [functions] if callable(functions) else list(functions)
        super().__init__(len(self._functions), fold)

    def _score_fold(self, fold: int, events: ak.Array) -> Any:
        return self._functions[fold](events)


def _folder_of_caller() -> Path:
    frame = sys._getframe()
    while frame.f_globals["__name__"] == __name__ and frame.f_back:
        frame = frame.f_back
    return Path(frame.f_globals.get("__file__", "")).parent


def _content(location: files.Location, folder: Path) -> bytes:
    try:
        if files.is_url(location):
            return files.read_bytes(location)
        return (folder / Path(location).expanduser()).read_bytes()
    except OSError as error:
        raise ModelError(f"{location}: cannot be read ({error.strerror or error})") from error


class _FromFiles(_Folded):
    """Models in files.

    Args:
        models: One file, or one for each fold. Paths start from the processor's folder.
        inputs: Gives the features of some events: by name, or as events × features.
        column: The signal's, if the model gives a probability for each class.
        fold: Gives each event's fold. The default is `fold_of`.
    """

    def __init__(
        self,
        models: Files,
        inputs: OfEvents,
        *,
        column: int | None = None,
        fold: OfEvents | None = None,
    ) -> None:
        listed = [models] if isinstance(models, str | os.PathLike) else list(models)
        self._names = [os.path.basename(model) for model in listed]
        self._contents = [_content(model, _folder_of_caller()) for model in listed]
        self._inputs, self._column = inputs, column
        super().__init__(len(listed), fold)
        if len(set(self._contents)) < len(listed):
            raise ModelError(f"{', '.join(self._names)}: two folds have the same model")

    @property
    def checksums(self) -> list[str]:
        return [hashlib.sha256(content).hexdigest() for content in self._contents]

    @cached_property
    def _models(self) -> list[Any]:
        return list(map(self._load, self._names, self._contents))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_models"}

    def _score_fold(self, fold: int, events: ak.Array) -> Any:
        given = self._inputs(events)
        if isinstance(given, ak.Array) and given.fields:
            given = {name: given[name] for name in given.fields}
        if isinstance(given, Mapping):
            features: Any = {name: _numbers(v, f"the input {name}") for name, v in given.items()}
        else:
            features = _numbers(given, "an input")
        outputs = self._predict(self._names[fold], self._models[fold], features)
        outputs = outputs.reshape(len(events), -1)
        if self._column is None and outputs.shape[1] > 1:
            raise ModelError(
                f"{self._names[fold]}: gives {outputs.shape[1]} numbers for each event; "
                "say which is the signal's with `column`, counted from 0"
            )
        return outputs[:, self._column or 0]

    @abstractmethod
    def _load(self, name: str, content: bytes) -> Any: ...

    @abstractmethod
    def _predict(self, name: str, model: Any, features: Any) -> NDArray[Any]: ...


def _matrix(features: Any) -> NDArray[Any]:
    return np.column_stack(list(features.values())) if isinstance(features, dict) else features


class OnnxClassifier(_FromFiles):
    """Networks or trees in ONNX files, each with one output of probabilities.

    Named features go to the model's inputs of those names. If it has one input of another name,
    they are its columns, in the order that they are given.
    """

    kind = "onnx"

    def _load(self, name: str, content: bytes) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the other cores are other workers'
        try:
            return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise ModelError(f"{name}: not a usable ONNX file ({error})") from error

    def _predict(self, name: str, model: Any, features: Any) -> NDArray[Any]:
        types = {port.name: port.type for port in model.get_inputs()}
        if not (isinstance(features, dict) and features.keys() == types.keys()):
            if len(types) > 1:
                raise ModelError(f"{name}: `inputs` must give these by name: {', '.join(types)}")
            features = dict.fromkeys(types, _matrix(features))
        feeds = {}
        for port in model.get_inputs():
            word = port.type.removeprefix("tensor(").removesuffix(")")
            values = features[port.name].astype("float32" if word == "float" else word)
            is_column = values.ndim == 1 and len(port.shape) == 2
            feeds[port.name] = values[:, None] if is_column else values
        # Converters of trees add the predicted label as an output of whole numbers.
        wanted = [p.name for p in model.get_outputs() if p.type in _REAL_TENSORS]
        if len(wanted) != 1:
            raise ModelError(
                f"{name}: has {len(wanted)} outputs that are arrays of real numbers, and needs "
                "one. For skl2onnx, export it with the option zipmap=False"
            )
        return np.asarray(model.run(wanted, feeds)[0])


class XGBoostClassifier(_FromFiles):
    """Boosted trees from XGBoost's `save_model`, as JSON or UBJ.

    Named features are matched to those that the model was trained with, if it has names.
    """

    kind = "xgboost"

    def _load(self, name: str, content: bytes) -> Any:
        if find_spec("xgboost") is None:
            raise ModelError(f"{name}: needs vcb-coffea's `xgboost` extra")
        import xgboost

        # Anything else, such as a pickle, is never handed to it.
        if not content.lstrip().startswith(b"{"):
            raise ModelError(f"{name}: not JSON or UBJ; write it with `save_model('model.json')`")
        try:
            return xgboost.Booster({"nthread": 1}, model_file=bytearray(content))
        except xgboost.core.XGBoostError as error:
            raise ModelError(f"{name}: damaged, or not an XGBoost model") from error

    def _predict(self, name: str, model: Any, features: Any) -> NDArray[Any]:
        if isinstance(features, dict) and (trained_with := model.feature_names):
            if set(features) != set(trained_with):
                raise ModelError(
                    f"{name}: was trained with {', '.join(trained_with)}, but `inputs` gives "
                    f"{', '.join(features)}"
                )
            features = {feature: features[feature] for feature in trained_with}
        # After early stopping, XGBoost's scikit-learn interface leaves out the later trees too.
        trees = int(model.attr("best_iteration") or -1) + 1
        matrix = _matrix(features)
        if matrix.shape[1:] != (model.num_features(),):
            raise ModelError(
                f"{name}: takes {model.num_features()} features, but `inputs` gives an array of "
                f"shape {matrix.shape}"
            )
        found = model.inplace_predict(matrix, iteration_range=(0, trees), validate_features=False)
        return np.asarray(found)
