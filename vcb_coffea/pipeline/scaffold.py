"""A new analysis folder: an analysis file, and copies of the parts that users edit."""

import os
from pathlib import Path
from typing import Literal

from vcb_coffea import files
from vcb_coffea.errors import ConfigError
from vcb_coffea.resources import bundled

_PACKAGE = Path(__file__).parents[1]
_TEMPLATES = _PACKAGE / "templates"


def create_analysis(folder: Path, kind: Literal["delphes", "ntuples", "demo"]) -> Path:
    """Write the folder, overwriting nothing, and give the path of its analysis file."""
    sources = {
        Path("table_b1.json"): _PACKAGE / "channels" / "table_b1.json",
        **{Path("processors", p.name): p for p in bundled("processors").glob("*.py")},
        **{Path("fits", p.name): p for p in bundled("fits").glob("*.yml")},
    }
    head = _TEMPLATES / f"{kind}.yml"
    if kind == "demo":
        demo = bundled("demo")
        head = demo / "analysis.yml"
        sources |= {
            p.relative_to(demo): p for p in demo.glob("*/*") if p.suffix in (".root", ".parquet")
        }
    analysis = folder / "analysis.yml"
    for target in (analysis, *(folder / name for name in sources)):
        if os.path.lexists(target):
            raise ConfigError(f"{target} exists already, so nothing was written")
    for name, source in sources.items():
        files.write_bytes(folder / name, source.read_bytes())
    files.write_bytes(analysis, head.read_bytes() + (_TEMPLATES / "settings.yml").read_bytes())
    return analysis
