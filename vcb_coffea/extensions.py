"""The packages that add to the core's results and report. The core knows them only by name.

Each has a module `study` with `results_of(fitter, expected)`, which gives more fields of `Results`
and warnings, and a module `report` with `PLOTS` and `tables(results)`.
"""

from importlib import import_module
from types import ModuleType
from typing import Literal

Part = Literal["study", "report"]
_PACKAGES = ("vcb_coffea.wcb.paper",)


def module_names(*parts: Part) -> list[str]:
    return [f"{package}.{part}" for package in _PACKAGES for part in parts]


def modules(part: Part) -> list[ModuleType]:
    return [import_module(name) for name in module_names(part)]
