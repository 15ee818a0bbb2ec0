"""One correction of a correctionlib file, in a form that can be sent to workers."""

import json
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import correctionlib
import fsspec
import numpy as np
from numpy.typing import NDArray

from vcb_coffea import files
from vcb_coffea.errors import ConfigError
from vcb_coffea.histograms.layout import Array

# CMS's largest files of jet corrections are under 100 MiB when unpacked.
_MAX_BYTES = 2**28
_REAL_KEYS = {"edges", "low", "high", "content", "value", "default", "data", "flow", "parameters"}


def _real(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_real, value))
    return float(value) if isinstance(value, int) else value


def _with_reals(node: dict[str, Any]) -> dict[str, Any]:
    """correctionlib refuses a bin edge or a value that is typed as 20 and not 20.0."""
    return {key: _real(value) if key in _REAL_KEYS else value for key, value in node.items()}


@lru_cache(maxsize=64)
def _evaluator(text: str) -> Any:
    (correction,) = correctionlib.CorrectionSet.from_string(text).values()
    return correction


@dataclass(frozen=True)
class Correction:
    text: str
    origin: str

    @classmethod
    def load(cls, location: files.Location, name: str | None) -> Self:
        """From a plain or gzipped file. `name` may be None if the file has one correction."""
        try:
            with fsspec.open(str(location), "rt", "infer", "utf-8-sig", expand=False) as stream:
                whole = json.loads(stream.read(_MAX_BYTES), object_hook=_with_reals)
            found = {correction["name"]: correction for correction in whole["corrections"]}
            if name not in found and (name is not None or len(found) != 1):
                wanted = f"has no correction '{name}'" if name else "name one with `correction`"
                raise ConfigError(f"{location}: {wanted}; it has {', '.join(list(found)[:20])}")
            chosen = [found[name or next(iter(found))]]
            text = json.dumps({"schema_version": whole["schema_version"], "corrections": chosen})
            _evaluator(text)
        except (OSError, EOFError, ValueError, LookupError, TypeError, RuntimeError) as error:
            reason = " ".join(str(error).split())[:200]
            raise ConfigError(f"{location}: not a correctionlib file ({reason})") from error
        return cls(text, str(location))

    @property
    def is_scale_factor(self) -> bool:
        """Such as CMS's of the jet resolution, whose `systematic` input is nom, up or down."""
        return any(spec.name == "systematic" for spec in _evaluator(self.text).inputs)

    def __call__(self, pt: NDArray[Any], eta: NDArray[Any], **more: Any) -> Array:
        """A value for each jet. Inputs may have a prefix, as in CMS's JetPt and JetEta."""
        pt, eta = np.asarray(pt, np.float64), np.asarray(eta, np.float64)
        values = {"pt": pt, "eta": eta, "abseta": np.abs(eta), **more}
        correction = _evaluator(self.text)
        names = [
            spec.name.lower().replace("_", "").removeprefix("jet") for spec in correction.inputs
        ]
        try:
            found = correction.evaluate(*(values[name] for name in names)) if len(pt) else 0.0
        except (KeyError, IndexError, RuntimeError, ValueError) as error:
            raise ConfigError(
                f"{self.origin}: '{correction.name}' must be a function of {', '.join(values)} "
                f"that covers every jet ({str(error).partition(chr(10))[0]})"
            ) from error
        return np.array(np.broadcast_to(found, pt.shape), np.float64)
