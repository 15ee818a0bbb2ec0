"""Processors are named in the analysis file, and travel to the workers with all that they use."""

import copyreg
import inspect
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from vcb_coffea import files
from vcb_coffea.channels.processor import ChannelProcessor
from vcb_coffea.channels.setup import Setup
from vcb_coffea.config.analysis import SHIPPED, Analysis
from vcb_coffea.errors import ConfigError, VcbError
from vcb_coffea.events.topologies import TOPOLOGIES
from vcb_coffea.pipeline.cache.keys import digest
from vcb_coffea.pipeline.user_code.running import Running
from vcb_coffea.pipeline.user_code.snapshot import UserCode, read_code
from vcb_coffea.resources import bundled


@dataclass(frozen=True)
class ProcessorCode:
    location: str
    class_name: str | None
    key: str
    """Of its text, its helper modules and data files, and the library's code that it uses."""
    code: UserCode = field(compare=False)

    def load(self) -> type[ChannelProcessor]:
        return _load(self)

    def make(self, setup: Setup, name: str) -> ChannelProcessor:
        with self.blamed():
            declared = self.load()
            analysis = setup.analysis.for_channel(name, declared.topology)
            processor = declared(replace(setup, analysis=analysis), name)
            if not processor.layout.regions:
                raise ConfigError(f"{self.location}: declares no region")
        return processor

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn a mistake in the processor or its helpers into an error that gives its line."""
        try:
            yield
        except (VcbError, MemoryError):
            raise
        except Exception as error:
            own = {source.location for source in self.code.modules.values()}
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f"{f.filename}, line {f.lineno}" for f in frames if f.filename in own]
            where = lines[-1] if lines else self.location
            raise ConfigError(f"{where}: {type(error).__name__}: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    reason = str(error).strip().partition("\n")[0] or "it lacks `preselect` or `regions`"
    if re.search(r"field .*'(region|prob_[bcl]|d_bc)'", reason):
        reason += (
            ". Efficiency weighting replaces the tags, so cut on them with `tags`, "
            "TagPattern or DBc, or give the region `weighted=False`. Of the small-R jets' tags, a "
            "classifier can read `jets.region`, and their scores only with `samplings: 0`"
        )
    return reason


@cache
def _load(code: ProcessorCode) -> type[ChannelProcessor]:
    with code.blamed():
        found = _class_in(Running(replace(code.code, key=code.key)).main, code)

    def pickled(processor: ChannelProcessor) -> tuple[Any, ...]:
        """With its helpers and data files, for the workers of coffea's Runner."""
        state = {
            name: value
            for name, value in vars(processor).items()
            if not isinstance(getattr(found, name, None), cached_property)
        }
        return _blank, (code,), state

    copyreg.pickle(found, pickled)
    return found


def _blank(code: ProcessorCode) -> ChannelProcessor:
    return object.__new__(code.load())


def _class_in(module: ModuleType, code: ProcessorCode) -> type[ChannelProcessor]:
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
    if getattr(found[0], "topology", None) not in TOPOLOGIES:
        raise ConfigError(f"{code.location}: set `topology` to one of {', '.join(TOPOLOGIES)}")
    return found[0]


def read_processor(spec: str) -> ProcessorCode:
    """From `file.py` or `file.py:Class`."""
    file, colon, class_name = spec.rpartition(".py:")
    location = files.absolute(f"{file}.py" if colon else spec)
    try:
        code = read_code(location)
    except (VcbError, MemoryError):
        raise
    except Exception as error:
        raise ConfigError(f"{location}: {type(error).__name__}: {error}") from error
    derives = any("shipped_processor" in source.text for source in code.modules.values())
    shipped = sorted(bundled("processors").glob("*.py")) if derives else []
    named = class_name.strip() if colon else None
    key = digest(code.key, named, list(map(Path.read_bytes, shipped)))
    return ProcessorCode(location, named, key, code)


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
