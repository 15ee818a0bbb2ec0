"""Correction files as correctionlib opens them, and as CMS publishes them."""

import json

import correctionlib
import numpy as np
import pytest

from vcb_coffea.channels.corrections import Correction
from vcb_coffea.channels.shifts import ObjectShift
from vcb_coffea.config.systematics import Systematic

PT, ETA = np.array([30.0, 500.0]), np.array([0.1, -2.2])


def written(path, data, **inputs):
    inputs = [{"name": name, "type": kind} for name, kind in inputs.items()]
    output = {"name": "value", "type": "real"}
    correction = {"name": "own", "version": 1, "inputs": inputs, "output": output, "data": data}
    path.write_text(json.dumps({"schema_version": 2, "corrections": [correction]}))
    return path


def by_pt(*content):
    edges = [20, 100, float("inf")]
    return {
        "nodetype": "binning",
        "input": "pt",
        "edges": edges,
        "content": content,
        "flow": "clamp",
    }


def sizes(path, sign=1, shift="jet_resolution"):
    systematic = Systematic(shift=shift, file=str(path))
    return ObjectShift(systematic, sign, Correction.load(path, None))._size(PT, ETA, ETA, [0, 5])


def test_an_open_edge_and_whole_numbers(tmp_path):
    path = written(tmp_path / "open.json", by_pt(0, 0.08), pt="real")
    assert sizes(path).tolist() == [0, 0.08]


def test_a_scale_factor_gives_its_relative_change(tmp_path):
    sides = {"nom": by_pt(1.0, 1.25), "up": by_pt(1.1, 1.5), "down": by_pt(0.95, 1.125)}
    content = [{"key": key, "value": value} for key, value in sides.items()]
    data = {"nodetype": "category", "input": "systematic", "content": content}
    path = written(tmp_path / "factor.json", data, pt="real", systematic="string")
    assert sizes(path) == pytest.approx([0.1, 0.2])
    assert sizes(path, -1, "jet_scale") == pytest.approx([0.05, 0.1])


def test_cms_resolution_scale_factor(shared):
    path = shared.parent / "cases/jer_scale_factor.json.gz"
    (factor,) = correctionlib.CorrectionSet.from_file(str(path)).values()
    expected = factor.evaluate(ETA, PT, "up") / factor.evaluate(ETA, PT, "nom") - 1
    assert sizes(path) == pytest.approx(expected)
    assert (expected > 0).all()
