"""ONNX files that keep their weights in other files, as torch exports them.

`onnx.load` takes neither a URL nor the links of the hub's cache, so the weights are read here.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import onnx
from google.protobuf.message import DecodeError, Message

from vcb_coffea import files
from vcb_coffea.errors import ModelError


def data_files(content: bytes) -> list[str]:
    """The files that an ONNX file refers to. None for a damaged one, which fails on loading."""
    if b"location" not in content:  # the key of every such reference; this spares the parsing
        return []
    try:
        return sorted(_tensors_by_file(onnx.load_from_string(content)))
    except DecodeError:
        return []


def read_whole(location: str) -> bytes:
    """An ONNX file with all its weights inside. One that has them there already is unchanged."""
    content = files.read_bytes(location)
    if not data_files(content):
        return content
    model = onnx.load_from_string(content)
    for name, tensors in _tensors_by_file(model).items():
        data = _read_beside(location, name)
        for tensor in tensors:
            place = _reference(tensor)
            offset, length = place.get("offset", "0"), place.get("length")
            if not (offset.isdecimal() and (length is None or length.isdecimal())):
                raise ModelError(f"{location}: the place of its weights {tensor.name} is damaged")
            start = int(offset)
            stop = len(data) if length is None else start + int(length)
            if not start <= stop <= len(data):
                raise ModelError(f"{location}: {name} is too short to hold its weights")
            tensor.raw_data = data[start:stop]
            tensor.ClearField("data_location")
            tensor.ClearField("external_data")
    return bytes(model.SerializeToString(deterministic=True))


def _read_beside(location: str, name: str) -> bytes:
    folder = posixpath.dirname(location)
    found = files.absolute(name, folder)
    # A stranger's model must not copy a private file into what we serve or save. In the hub's
    # cache, though, both files are links into one other folder.
    homes = files.absolute(folder), posixpath.dirname(files.absolute(location))
    if ".." in found.split("/") or not found.startswith(tuple(f"{h.rstrip('/')}/" for h in homes)):
        raise ModelError(f"{location}: its weights are in {name}, which is outside its folder")
    try:
        return files.read_bytes(found)
    except OSError as error:
        raise ModelError(
            f"{location}: its weights are in {name}, which cannot be read; keep the two together"
        ) from error


def _reference(tensor: Any) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def _tensors_by_file(model: Any) -> dict[str, list[Any]]:
    by_file = defaultdict(list)
    for tensor in _tensors(model):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            by_file[_reference(tensor).get("location", "")].append(tensor)
    return by_file


def _tensors(message: Any) -> Iterator[Any]:
    """Wherever they are: among the weights, in attributes, in subgraphs or in functions."""
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if isinstance(value, Message) else value:
                yield from _tensors(part)
