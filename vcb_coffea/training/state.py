"""Torch state dicts: ours and weaver's. Only tensors and plain values are ever unpickled."""

import io
import pickle
from typing import Any

import torch
from torch import Tensor

from vcb_coffea import files
from vcb_coffea.errors import ModelError
from vcb_coffea.training.networks import Network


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


def _read_weights(location: files.Location) -> dict[str, Tensor]:
    """Weights under our names, whether or not weaver's wrapper or DataParallel held them."""
    state = read_state(location)
    if not all(isinstance(k, str) and isinstance(v, Tensor) for k, v in state.items()):
        raise ModelError(f"{location}: holds more than weights; give the network's state dict")
    return {"mod." + k.removeprefix("module.").removeprefix("mod."): v for k, v in state.items()}


def load_weights(network: Network, location: files.Location, new_output: bool = False) -> None:
    """Load every weight, or with `new_output` all but those of the last layer."""
    weights = _read_weights(location)
    if new_output:
        last = [name for name, m in network.named_modules() if isinstance(m, torch.nn.Linear)][-1]
        weights |= {k: v for k, v in network.state_dict().items() if k.startswith(f"{last}.")}
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        cause = str(error).splitlines()[-1].strip()[:160]
        raise ModelError(f"{location}: does not fit the recipe's architecture ({cause})") from error
