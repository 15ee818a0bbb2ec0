"""Torch state dicts: ours and weaver's. Only tensors and plain values are ever unpickled."""

import io
import pickle
from typing import Any

import torch
from torch import Tensor

from vcb_coffea import files
from vcb_coffea.errors import ModelError
from vcb_coffea.tagging.cards import CARD_FILE, load_card
from vcb_coffea.training.companion import Companion, companions_of, folder_of
from vcb_coffea.training.head_layout import HeadLayout, Weights, is_in_doubt, readings
from vcb_coffea.training.networks import Network, build_network


def read_state(location: files.Location) -> dict[str, Any]:
    try:
        content = io.BytesIO(files.read_bytes(location))
        state = torch.load(content, map_location="cpu", weights_only=True)
    except FileNotFoundError as error:
        raise ModelError(f"{location}: no such file") from error
    except (OSError, pickle.UnpicklingError, RuntimeError, EOFError, LookupError) as error:
        raise ModelError(
            f"{location}: not a torch state dict of plain tensors. "
            "Save one with torch.save(model.state_dict(), ...)"
        ) from error
    if not isinstance(state, dict):
        raise ModelError(f"{location}: holds a {type(state).__name__}, not a state dict")
    return state


def write_weights(location: files.Location, network: Network) -> None:
    stream = io.BytesIO()
    torch.save({name: value.cpu() for name, value in network.state_dict().items()}, stream)
    files.write_bytes(location, stream.getvalue())


def _read_weights(location: files.Location) -> Weights:
    """Weights under our names, whether or not weaver's wrapper or DataParallel held them."""
    state = read_state(location)
    if not all(isinstance(k, str) and isinstance(v, Tensor) for k, v in state.items()):
        raise ModelError(f"{location}: holds more than weights; give the network's state dict")
    return {"mod." + k.removeprefix("module.").removeprefix("mod."): v for k, v in state.items()}


def load_weights(network: Network, location: files.Location, new_output: bool = False) -> None:
    """Load every weight, or with `new_output` all but those of the last layer."""
    weights = _read_weights(location)
    last = [name for name, m in network.named_modules() if isinstance(m, torch.nn.Linear)][-1]
    if is_in_doubt(weights):
        folder = folder_of(location)
        regression = load_card(folder).regression if files.exists(f"{folder}/{CARD_FILE}") else ()
        n_outputs = len(weights.get(f"{last}.weight", range(network.n_outputs)))
        as_saved = build_network(network.architecture, network.n_features, n_outputs)
        load_as_trained(as_saved, location, len(regression))
        weights = as_saved.state_dict()
    if new_output:
        weights |= {k: v for k, v in network.state_dict().items() if k.startswith(f"{last}.")}
    _load(network, weights, location)


def load_as_trained(
    network: Network,
    location: files.Location,
    n_regression: int,
    head_layout: HeadLayout | None = None,
) -> Companion | None:
    """Load every weight, in the head layout that is given, or that an ONNX file beside them shows.

    If there are such files, the network must give the scores of one, and that one is returned.
    """
    weights = _read_weights(location)
    _load(network, weights, location)
    possible = readings(weights)
    companion, fitting = _compare(network, possible, location, n_regression)
    if head_layout is None and len(fitting) > 1 and is_in_doubt(weights):
        raise ModelError(
            f"{location}: versions of weaver order the attention heads differently under the same "
            "keys, and no ONNX file beside it shows which one wrote it.\n"
            "Put its ONNX export there, or import it with --head-layout: interleaved for Sophon's "
            "branch of weaver (dev/custom_train_eval), grouped for weaver-core 0.5."
        )
    if head_layout not in (None, *fitting):
        evidence = f"{companion.location} shows" if companion else "its keys show"
        raise ModelError(
            f"{location}: {evidence} that its heads are {fitting[0]}, not {head_layout}"
        )
    _load(network, possible[head_layout or fitting[0]], location)
    return companion


def _compare(
    network: Network,
    possible: dict[HeadLayout, Weights],
    location: files.Location,
    n_regression: int,
) -> tuple[Companion | None, list[HeadLayout]]:
    """The ONNX file that belongs to the weights, if any, and the layouts that it leaves open."""
    companions = companions_of(location)
    for companion in companions:
        fitting = []
        for layout, weights in possible.items():
            _load(network, weights, location)
            if companion.agrees_with(network, n_regression):
                fitting.append(layout)
        if fitting:
            return companion, fitting
    if companions:
        raise ModelError(
            f"{location}: with the recipe's architecture it does not give the scores of "
            f"{' or '.join(companion.location for companion in companions)}.\n"
            "Mend the recipe or, if those are other weights, give it a folder of its own."
        )
    return None, list(possible)


def _load(network: Network, weights: Weights, location: files.Location) -> None:
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        cause = str(error).splitlines()[-1].strip()[:160]
        raise ModelError(f"{location}: does not fit the recipe's architecture ({cause})") from error
