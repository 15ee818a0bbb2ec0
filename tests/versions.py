"""Guards that tie the output of a costly stage to its version number.

After raising a version, pin its new output by running its test with VCB_PIN=1. That refuses to
change what is pinned for a version that has not been raised.
"""

import json
import os

import numpy as np
from analyses import DATA

PINS = DATA / "versions"


def _differs(now, then, tolerance):
    if isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        scale = np.abs(np.nan_to_num(then)).max(initial=0)
        return not np.allclose(now, then, rtol=0, atol=tolerance * scale, equal_nan=True)
    return now != then


def changed(now, then, tolerance):
    """Names of what differs. A list of numbers may do so by `tolerance` of its largest."""
    return sorted(name for name in now | then if _differs(now.get(name), then.get(name), tolerance))


def pinned(stage):
    return json.loads((PINS / f"{stage}.json").read_text())


def assert_as_pinned(stage, version, output, tolerance):
    """`output` has a text, a whole number or a list of numbers under each name."""
    path = PINS / f"{stage}.json"
    if os.environ.get("VCB_PIN") and not (path.exists() and pinned(stage)["version"] >= version):
        rounded = {
            name: [float(f"{x:.8g}") for x in value] if isinstance(value, list) else value
            for name, value in output.items()
        }
        lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in rounded.items())
        path.write_text(f'{{"version": {version}, "output": {{\n' + ",\n".join(lines) + "\n}}\n")
    then = pinned(stage)
    assert then["version"] == version, f"pin version {version} of {stage}, with VCB_PIN=1"
    assert changed(output, then["output"], tolerance) == [], (
        f"{stage} gives other output than its version {version} did. Raise its version, or else "
        "output folders will keep the old."
    )
