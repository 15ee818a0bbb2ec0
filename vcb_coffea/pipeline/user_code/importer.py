"""Runs a user's modules apart from Python's own, so that no earlier import is taken for them."""

import builtins
import importlib
import importlib.util
import linecache
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import RLock
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from vcb_coffea.pipeline.user_code.reads import WATCHER, Watcher

MAIN = "__main__"


@dataclass(frozen=True)
class Source:
    location: str
    text: str
    is_package: bool = False

    def compiled(self) -> CodeType:
        return compile(self.text, self.location, "exec", dont_inherit=True)


class Importer:
    """Gives each module an `import` that looks among the user's own modules first.

    `find` gives a module's source by its full name, or None if it is not the user's. `place`
    turns its location into its `__file__`. Its name in `sys.modules` starts with `prefix`.
    """

    def __init__(
        self,
        prefix: str,
        find: Callable[[str], Source | None],
        place: Callable[[str], str],
        watcher: Watcher,
    ) -> None:
        self._find, self._place, self._watcher = find, place, watcher
        self._prefix, self._lock = prefix, RLock()
        self._modules: dict[str, ModuleType] = {}
        self._importlib = ModuleType("importlib")
        vars(self._importlib).update(
            import_module=self._import_module, __getattr__=lambda name: getattr(importlib, name)
        )

    def module(self, name: str) -> ModuleType:
        with self._lock:
            parent, _, child = name.rpartition(".")
            package = self.module(parent) if parent else None
            if name not in self._modules:
                self._run(name)
                if package is not None:
                    setattr(package, child, self._modules[name])
            return self._modules[name]

    def close(self) -> None:
        for name in list(self._modules):
            self._forget(name)

    def _run(self, name: str) -> None:
        if (source := self._find(name)) is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        module = self._modules[name] = ModuleType(f"{self._prefix}_{name.replace('.', '_')}")
        vars(module).update(
            {WATCHER: self._watcher},
            __builtins__=vars(builtins) | {"__import__": self._import},
            __file__=self._place(source.location),
            __package__=name if source.is_package else name.rpartition(".")[0],
        )
        sys.modules[module.__name__] = module
        cloudpickle.register_pickle_by_value(module)  # no other process can import it
        # Tracebacks then show the user's lines on a worker that does not have the file.
        linecache.cache[source.location] = (0, None, source.text.splitlines(True), source.location)
        try:
            exec(source.compiled(), vars(module))
        except BaseException:
            self._forget(name)
            raise

    def _forget(self, name: str) -> None:
        module = self._modules.pop(name)
        cloudpickle.unregister_pickle_by_value(module)
        del sys.modules[module.__name__]

    def _is_own(self, name: str) -> bool:
        return self._find(name.partition(".")[0]) is not None

    def _import(
        self,
        name: str,
        globals: dict[str, Any] | None = None,
        locals: dict[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        if level:
            name = importlib.util.resolve_name("." * level + name, (globals or {})["__package__"])
        if not self._is_own(name):
            found = builtins.__import__(name, globals, locals, fromlist or ())
            return self._importlib if found is importlib else found
        module = self.module(name)
        wanted = getattr(module, "__all__", ()) if fromlist == ("*",) else fromlist or ()
        for item in wanted:
            if not hasattr(module, item) and self._find(f"{name}.{item}"):
                setattr(module, item, self.module(f"{name}.{item}"))
        return module if fromlist else self.module(name.partition(".")[0])

    def _import_module(self, name: str, package: str | None = None) -> ModuleType:
        name = importlib.util.resolve_name(name, package)
        return self.module(name) if self._is_own(name) else importlib.import_module(name)
