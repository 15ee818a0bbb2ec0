"""Reading and atomic writing of local paths and fsspec URLs."""

import errno
import glob
import os
import posixpath
import uuid
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import fsspec
from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from vcb_coffea.errors import ConfigError, FormatError
from vcb_coffea.typography import with_plain_layout

Location = str | os.PathLike[str]

MAX_TYPED_FILE_BYTES = 2**20


def is_url(location: Location) -> bool:
    return "://" in os.fspath(location)


def absolute(location: Location, base: Location = ".") -> str:
    """The location as any process can open it. Relative paths start from `base`."""
    text = os.fspath(location)
    if is_url(text):
        return text
    if is_url(base):
        return posixpath.join(os.fspath(base), text)
    return str((Path(base) / Path(text).expanduser()).resolve())


def typed_path(text: str, folder: str) -> str:
    """A path from a file in `folder`, which may have been typed on Windows."""
    return absolute(text.replace("\\", "/"), folder)


def typed_glob(pattern: str, folder: str) -> str:
    """The same for a pattern. Brackets in the name of `folder` stay plain characters."""
    if is_url(pattern) or is_url(folder):
        return absolute(pattern, folder)
    pattern = os.path.expanduser(pattern.replace("\\", "/"))
    # The operating system takes `..` from where a link leads, so that must be followed first.
    base = Path(folder).resolve()
    return os.path.normpath(os.path.join(glob.escape(str(base)), pattern))


def filesystem(location: Location) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system that holds a location, and the path within it."""
    if not is_url(location):
        return fsspec.filesystem("file"), os.path.abspath(location)
    found: tuple[fsspec.AbstractFileSystem, str] = fsspec.core.url_to_fs(
        os.fspath(location), use_listings_cache=False
    )
    return found


def exists(location: Location) -> bool:
    fs, path = filesystem(location)
    return bool(fs.exists(path))


def _opened(location: Location) -> Any:
    fs, path = filesystem(location)
    # XRootD gives the same OSError for a missing file as for a server that is down.
    if is_url(location) and not fs.exists(path):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(location))
    return fs.open(path, "rb")


def read_bytes(location: Location) -> bytes:
    with _opened(location) as stream:
        return bytes(stream.read())


def checksum(location: Location) -> int:
    """The CRC-32 of a file of any size."""
    crc = 0
    with _opened(location) as stream:
        while block := stream.read(2**24):
            crc = zlib.crc32(block, crc)
    return crc


def write_bytes(location: Location, content: bytes) -> None:
    """Write so that readers see the old file or the new one, never a part."""
    fs, path = filesystem(location)
    folder, name = posixpath.split(path)
    unfinished = f"{folder}/.{name}.{uuid.uuid4().hex[:8]}.part"
    try:
        if fs.isdir(path):  # moving would hide the file inside it
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        fs.makedirs(folder, exist_ok=True)
        with fs.open(unfinished, "wb") as stream:
            stream.write(content)
        fs.mv(unfinished, path)
    except BaseException as error:
        with suppress(OSError):
            fs.rm_file(unfinished)
        if not isinstance(error, OSError):
            raise
        # With an OSError as its cause, coffea's `skipbadfiles` would take this for a bad input.
        raise ConfigError(f"{location}: cannot be written ({error.strerror or error})") from None


def write_text(location: Location, text: str) -> None:
    write_bytes(location, text.encode())


def read_text(location: Location) -> str:
    """Read a file that a person typed."""
    fs, path = filesystem(location)
    try:
        with fs.open(path, "rb") as stream:
            content: bytes = stream.read(MAX_TYPED_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{location}: cannot be read ({error.strerror or error})") from error
    if len(content) > MAX_TYPED_FILE_BYTES:
        raise ConfigError(f"{location}: larger than the limit of 1 MiB")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ConfigError(f"{location}: not UTF-8 text; save it as UTF-8") from error


class _CheckingConstructor(SafeConstructor):
    """Checks a document before it is built, since building is what expands merge keys."""

    def construct_document(self, node: Node) -> Any:
        # With its aliases written out, a document must still fit the limit on a file.
        pending, size = [node], 0
        while pending:
            part = pending.pop()
            size += len(part.value)  # characters, items or pairs
            if size > MAX_TYPED_FILE_BYTES:
                raise ValueError("its aliases expand past the limit of 1 MiB")
            if isinstance(part, MappingNode):
                _refuse_repeated_keys(part)
                pending += [half for pair in part.value for half in pair]
            elif not isinstance(part, ScalarNode):
                pending += part.value
        return super().construct_document(node)


def _refuse_repeated_keys(mapping: MappingNode) -> None:
    """ruamel.yaml does so itself only in a mapping that has no merge key."""
    seen = set()
    for key, _ in mapping.value:
        if isinstance(key, ScalarNode):
            if (key.tag, key.value) in seen:
                problem = f'found duplicate key "{key.value}"'
                raise ConstructorError(problem=problem, problem_mark=key.start_mark)
            seen.add((key.tag, key.value))


def read_yaml(location: Location) -> Any:
    """Read YAML 1.2, in which 1e3 is a number and a repeated key is an error."""
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _CheckingConstructor
    try:
        return reader.load(with_plain_layout(read_text(location)))
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{location}, line {mark.line + 1}" if mark else location
        problem = str(getattr(error, "problem", None) or error).split(" with value")[0]
        raise ConfigError(f"{where}: {problem}") from error


def check_format_version(found: object, newest: int, location: Location) -> None:
    """Every release reads all versions of a format up to its own."""
    if found not in range(1, newest + 1):
        raise FormatError(
            f"{location}: format version {found}, but this release reads up to version {newest}"
        )
