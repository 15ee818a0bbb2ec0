"""Processors are named in the analysis file and travel to the workers as source code."""

import inspect
import linecache
import re
import sys
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cloudpickle

from vcb_coffea import files
from vcb_coffea.channels.processor import ChannelProcessor
from vcb_coffea.channels.setup import Setup
from vcb_coffea.config.analysis import SHIPPED, Analysis
from vcb_coffea.errors import SEE_UPGRADING, ConfigError, VcbError
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.pipeline.cache.keys import digest, own_imports
from vcb_coffea.resources import bundled

_UPGRADE = f"a processor of release 0.1.0; {SEE_UPGRADING}"


@dataclass(frozen=True)
class ProcessorCode:
    location: str
    source: str
    class_name: str | None
    imported: str = ""
    """A digest of the user's own modules that it imports."""

    @property
    def key(self) -> str:
        # It may derive from a shipped one.
        shipped = sorted(bundled("processors").glob("*.py")) if "shipped_" in self.source else []
        return digest(
            self.source, self.class_name, self.imported, list(map(Path.read_bytes, shipped))
        )

    def load(self) -> type[ChannelProcessor]:
        return _load(self)

    def make(self, setup: Setup, name: str) -> ChannelProcessor:
        with self.blamed():
            processor = self.load()(setup, name)
            if not processor.layout.regions:
                raise ConfigError(f"{self.location}: declares no region")
        return processor

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn a mistake in the processor into an error that gives its line."""
        try:
            yield
        except (VcbError, MemoryError):
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [
                f", line {frame.lineno}" for frame in frames if frame.filename == self.location
            ]
            reason = str(error).strip().partition("\n")[0] or "it lacks `preselect` or `regions`"
            if re.search(r"field .*'(region|prob_[bcl]|d_bc)'", reason):
                reason += (
                    ". Efficiency weighting replaces the tags, so cut on them with `tags`, "
                    "TagPattern or DBc, or give the region `weighted=False`"
                )
            where = self.location + "".join(lines[-1:])
            raise ConfigError(f"{where}: {type(error).__name__}: {reason}") from error


@cache
def _load(code: ProcessorCode) -> type[ChannelProcessor]:
    module = types.ModuleType(f"vcb_processor_{code.key}")
    sys.modules[module.__name__] = module
    cloudpickle.register_pickle_by_value(module)  # no other process can import it
    # Tracebacks then show the user's lines on a worker that does not have the file.
    linecache.cache[code.location] = (0, None, code.source.splitlines(True), code.location)
    try:
        exec(compile(code.source, code.location, "exec"), module.__dict__)
    except Exception as error:
        if re.search(r"^\s+channel = ", code.source, re.M):
            raise ConfigError(f"{code.location}: {_UPGRADE}") from error
        raise ConfigError(f"{code.location}: {type(error).__name__}: {error}") from error
    found = [
        value
        for name, value in inspect.getmembers(module, inspect.isclass)
        if issubclass(value, ChannelProcessor)
        and value.__module__ == module.__name__
        and code.class_name in (None, name)
    ]
    if len(found) != 1:
        raise ConfigError(
            f"{code.location}: defines {len(found)} subclasses of ChannelProcessor"
            + (f" named {code.class_name}" if code.class_name else "; name one as file.py:Class")
        )
    if hasattr(found[0], "channel"):
        raise ConfigError(f"{code.location}: {_UPGRADE}")
    if getattr(found[0], "topology", None) not in TOPOLOGIES:
        raise ConfigError(f"{code.location}: set `topology` to one of {', '.join(TOPOLOGIES)}")
    return found[0]


def read_processor(spec: str) -> ProcessorCode:
    """From `file.py` or `file.py:Class`."""
    file, colon, class_name = spec.rpartition(".py:")
    location = f"{file}.py" if colon else spec
    source = files.read_text(location).replace("\r\n", "\n")
    named = class_name.strip() if colon else None
    return ProcessorCode(location, source, named, digest(own_imports(source)))


def _shipped(name: str) -> ProcessorCode:
    path = bundled("processors") / f"{name}.py"
    if not path.is_file():
        names = sorted(file.stem for file in bundled("processors").glob("*.py"))
        raise ConfigError(f"processors.{name}: only {' and '.join(names)} are shipped")
    return read_processor(str(path))


def shipped_processor(name: str) -> type[ChannelProcessor]:
    """The class of a processor that ships with the package, to derive one's own from.

    Args:
        name: "boosted" or "resolved".

    >>> shipped_processor("resolved").__name__
    'ResolvedProcessor'
    """
    return _shipped(name).load()


def read_processors(analysis: Analysis) -> dict[str, ProcessorCode]:
    codes = {}
    for name, spec in analysis.processors.items():
        if spec is not None:
            codes[name] = _shipped(name) if spec == SHIPPED else read_processor(spec)
            topology = codes[name].load().topology
            if name in TOPOLOGIES and topology != name:
                raise ConfigError(f"processors.{name}: {spec} is for the other channel")
    return codes
