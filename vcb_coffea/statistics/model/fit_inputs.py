"""The files from which `cabinetry workspace` builds a workspace again.

A measurement has thousands of histograms and entries, for which `np.savez` and PyYAML would take
longer than all of the fits. So both formats are written directly.
"""

import io
import json
import re
import zipfile
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from vcb_coffea.histograms.layout import Array

INPUTS = "fit_inputs"
# JSON is YAML, except that PyYAML takes 1e-05 for a word unless it has a decimal point.
_BARE_EXPONENT = re.compile(r"(?<=[ \[])(-?\d+)(e[-+]\d+)")


def write_inputs(
    out: Path,
    name: str,
    configuration: Mapping[str, Any],
    histograms: Mapping[str, Array],
    scales: Mapping[str, Array],
) -> None:
    """fit_inputs/NAME.yml, and in fit_inputs/NAME/ the histograms and each bin's scale."""
    folder = out / INPUTS / name
    folder.mkdir(parents=True, exist_ok=True)
    for key, yields in histograms.items():
        (folder / f"{key}.npz").write_bytes(_histogram_file(yields))
    (folder / "scales.json").write_text(json.dumps({r: s.tolist() for r, s in scales.items()}))
    usage = f"# In the output folder: cabinetry workspace {INPUTS}/{name}.yml workspace.json\n"
    text = _BARE_EXPONENT.sub(r"\1.0\2", "".join(_lines(configuration)))
    (out / INPUTS / f"{name}.yml").write_text(usage + text)


def _lines(configuration: Mapping[str, Any]) -> Iterator[str]:
    for section, content in configuration.items():
        if content and isinstance(content, list):
            yield f"{section}:\n"
            yield from (f"- {json.dumps(entry)}\n" for entry in content)
        else:
            yield f"{section}: {json.dumps(content)}\n"


@cache
def _empty_arrays(size: int) -> tuple[bytes, bytes]:
    """As .npy files: zeros, and the edges of so many bins."""
    zeros, edges = io.BytesIO(), io.BytesIO()
    np.save(zeros, np.zeros(size))
    np.save(edges, np.arange(size + 1.0))
    return zeros.getvalue(), edges.getvalue()


def _histogram_file(yields: Array) -> bytes:
    (zeros, edges), values = _empty_arrays(len(yields)), yields.astype(float).tobytes()
    arrays = {"yields": zeros[: -len(values)] + values, "stdev": zeros, "bins": edges}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in arrays.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), content)
    return buffer.getvalue()
