"""Processors are named in the analysis file and travel to the workers as source code."""

import inspect
import linecache
import sys
import types
from dataclasses import dataclass
from functools import cache

import cloudpickle

from vcb_coffea import files
from vcb_coffea.channels.processor import ChannelProcessor
from vcb_coffea.config.analysis import SHIPPED, Analysis
from vcb_coffea.errors import ConfigError
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.pipeline.keys import digest
from vcb_coffea.resources import bundled


@dataclass(frozen=True)
class ProcessorCode:
    location: str
    source: str
    class_name: str | None

    @property
    def key(self) -> str:
        return digest(self.source, self.class_name)

    def load(self) -> type[ChannelProcessor]:
        return _load(self)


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
    if getattr(found[0], "channel", None) not in TOPOLOGIES:
        raise ConfigError(f"{code.location}: set `channel` to 'boosted' or 'resolved' in the class")
    return found[0]


def read_processor(spec: str) -> ProcessorCode:
    """From `file.py` or `file.py:Class`."""
    file, colon, class_name = spec.rpartition(".py:")
    location = f"{file}.py" if colon else spec
    source = files.read_text(location).replace("\r\n", "\n")
    return ProcessorCode(location, source, class_name.strip() if colon else None)


def read_processors(analysis: Analysis) -> dict[str, ProcessorCode]:
    codes = {}
    for name, spec in analysis.processors.items():
        if spec is None:
            continue
        if spec == SHIPPED and name not in TOPOLOGIES:
            raise ConfigError(f"processors.{name}: only boosted and resolved are shipped")
        shipped = str(bundled("processors") / f"{name}.py")
        codes[name] = read_processor(shipped if spec == SHIPPED else spec)
        if name in TOPOLOGIES and codes[name].load().channel != name:
            raise ConfigError(f"processors.{name}: {spec} is for the other channel")
        codes[name].load()
    return codes
