"""Small analyses, and ways to run and compare them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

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


def assert_same_channel(one, other, rtol=1e-9):
    assert set(one) == set(other)
    for name in one:
        left, right = one[name], other[name]
        found = right.values()
        if "dataset" in left.axes.name:
            names = list(left.axes["dataset"])
            assert sorted(names) == sorted(right.axes["dataset"])
            found = found[[right.axes["dataset"].index(sample) for sample in names]]
        scale = np.abs(left.values()).max()
        np.testing.assert_allclose(found, left.values(), rtol, 1e-12 * scale, err_msg=name)


def assert_same_histograms(one, other, rtol=1e-9):
    assert set(one.channels) == set(other.channels) != set()
    for name, channel in one.channels.items():
        assert channel["direct"].values().any()
        assert_same_channel(channel, other.channels[name], rtol)
