"""Jets with their truth, as training and evaluation read them from any format."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False, kw_only=True)
class Jets:
    """Flat columns with a value for each jet."""

    entry: NDArray[np.int64]
    """The position in its file of the jet's event."""
    label: NDArray[np.int16]
    """An index into the truth's `label_names`."""
    pt: NDArray[np.float32]
    eta: NDArray[np.float32]
    msd: NDArray[np.float32]
    """The soft-drop mass, or 0 for small-R jets."""
    generator_pt: NDArray[np.float32]
    """Of the matched generator jet, or NaN."""

    def __len__(self) -> int:
        return len(self.pt)

    def columns(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def take(self, chosen: NDArray[Any]) -> "Jets":
        return Jets(**{name: values[chosen] for name, values in self.columns().items()})

    @classmethod
    def concatenate(cls, parts: Sequence["Jets"]) -> "Jets":
        names = [field.name for field in fields(cls)]
        return cls(**{name: np.concatenate([getattr(p, name) for p in parts]) for name in names})
