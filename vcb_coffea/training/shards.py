"""Labelled jets, decoded once and kept in small files that a training can shuffle."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from vcb_coffea import files
from vcb_coffea.errors import FormatError
from vcb_coffea.tagging.inputs import Particles
from vcb_coffea.training.jets import Jets
from vcb_coffea.training.labels import Truth
from vcb_coffea.training.readers import read_jets

FORMAT_VERSION = 2
SHARD_JETS = 5000


@dataclass(frozen=True)
class Shard:
    location: str
    file_id: int

    @contextmanager
    def _open(self) -> Iterator[Any]:
        fs, path = files.filesystem(self.location)
        try:
            with fs.open(path, "rb") as stream, np.load(stream, allow_pickle=False) as arrays:
                yield arrays
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise FormatError(f"{self.location}: missing or damaged; delete its folder") from error

    def jets(self) -> Jets:
        with self._open() as arrays:
            return Jets(**{field.name: arrays[field.name] for field in fields(Jets)})

    def particles(self) -> Particles:
        with self._open() as arrays:
            return Particles(arrays["features"], arrays["vectors"], arrays["offsets"])


def shards_of(url: str, file_id: int, truth: Truth, cache: str) -> list[Shard]:
    """A file's shards, which are written unless the cache has them."""
    folder = f"{cache}/{truth}-{FORMAT_VERSION}/{file_id:016x}"
    index = f"{folder}/index.json"
    if not files.exists(index):
        count = 0
        for jets, particles in read_jets(url, truth):
            for start in range(0, len(jets), SHARD_JETS):
                chosen = np.arange(start, min(start + SHARD_JETS, len(jets)))
                arrays: dict[str, Any] = vars(particles.take(chosen)) | jets.take(chosen).columns()
                stream = io.BytesIO()
                np.savez(stream, **arrays)
                files.write_bytes(f"{folder}/{count}.npz", stream.getvalue())
                count += 1
        # Written last, so that an interrupted file is decoded again.
        files.write_text(index, json.dumps({"format_version": FORMAT_VERSION, "shards": count}))
    try:
        stored = json.loads(files.read_bytes(index))
        files.check_format_version(stored["format_version"], FORMAT_VERSION, index)
        return [Shard(f"{folder}/{number}.npz", file_id) for number in range(stored["shards"])]
    except (ValueError, KeyError, TypeError) as error:
        raise FormatError(f"{index}: damaged; delete its folder") from error
