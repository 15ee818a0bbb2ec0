"""Small analyses, and ways to run and compare them."""

import subprocess
import sys
from pathlib import Path

import hist
import numpy as np
from click.testing import CliRunner
from ruamel.yaml import YAML

from vcb_coffea.cli import main

DATA = Path(__file__).parent / "data"
TINY_CLASSIFIER = {
    "folds": 2,
    "width": 8,
    "pair_width": 4,
    "heads": 2,
    "layers": 1,
    "class_layers": 1,
    "epochs": 2,
    "batch_size": 32,
}
COMPACT = {"sophon": "compact", "sophon_ak4": "compact"}
_SMALL = {"folds": 2, "assignment": {"width": 4, "epochs": 1}}
# Settings under which a few hundred events run in seconds.
QUICK = {
    "models": COMPACT,
    "boosted": {
        "d_bc_edges": [0, 0.05, 0.9, 1],
        "score_edges": [0, 0.2, 0.5, 1],
        "classifier": _SMALL,
    },
    "resolved": {"score_edges": [0, 0.1, 0.5, 1], "min_tags": 2, "classifier": _SMALL},
    "fit": {
        "luminosities": [140],
        "min_effective_events": 0,
        "toys": {"count": 0},
        "measurement": {"enabled": False},
    },
}
SHARED_CROSS_SECTIONS = {
    "ttbar": 40,
    "ttbar_cb": 0.034,
    "tw": 2.0,
    "tw_cb": 0.0017,
    "ww": 0.24,
    "ww_cb": 0.0002,
    "wjets": 17,
}


def samples(cross_sections, files_of):
    found = {}
    for name, cross_section in cross_sections.items():
        found[name] = {"files": files_of(name), "cross_section": cross_section}
        if name.endswith("_cb"):
            found[name] |= {"role": "signal", "replaces": name.removesuffix("_cb")}
    return found


def fixture_samples(folder=DATA):
    cross_sections = {"ttbar": 27, "ttbar_cb": 0.022, "wjets": 25}
    return samples(cross_sections, lambda name: str(folder / f"{name}.root"))


def write_yaml(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    YAML(typ="safe", pure=True).dump(content, path)
    return path


def command(*arguments):
    return [sys.executable, "-m", "vcb_coffea", *map(str, arguments)]


def vcb(*arguments, expect=0, **options):
    """Run the real command, and give all that it printed."""
    done = subprocess.run(
        command(*arguments), capture_output=True, text=True, timeout=900, check=False, **options
    )
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout + done.stderr


def invoke(*arguments, expect=0):
    """The same in this process, which is quicker."""
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == expect, result.output
    return result.output


def values_like(histogram, model):
    """Its values, with each axis of names in the order that `model` has."""
    values = histogram.values()
    for position, (axis, wanted) in enumerate(zip(histogram.axes, model.axes, strict=True)):
        if isinstance(axis, hist.axis.StrCategory):
            assert sorted(axis) == sorted(wanted)
            values = values.take([axis.index(name) for name in wanted], position)
    return values


def assert_same_channel(one, other, rtol=1e-9):
    assert set(one) == set(other)
    for name, left in one.items():
        found, scale = values_like(other[name], left), np.abs(np.nan_to_num(left.values())).max()
        np.testing.assert_allclose(found, left.values(), rtol, 1e-12 * scale, err_msg=name)


def assert_same_histograms(one, other, rtol=1e-9):
    assert set(one.channels) == set(other.channels) != set()
    for name, channel in one.channels.items():
        assert channel["direct"].values().any()
        assert_same_channel(channel, other.channels[name], rtol)
