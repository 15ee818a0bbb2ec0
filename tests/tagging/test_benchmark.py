"""The speed benchmark runs, and its reference makes the calls that the authors' analyzers make."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
from click.testing import CliRunner
from tagging_helpers import TTBAR, pooling_tagger
from triton_fixtures import triton_server  # noqa: F401

from vcb_coffea.tagging.cards import resolve_model
from vcb_coffea.tagging.inference import predict

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture(autouse=True)
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)


@pytest.mark.parametrize("sample", ["ttbar", "wjets"])
def test_the_reference_infers_the_jets_in_the_authors_ntuples(shared, sample):
    find_calls = importlib.import_module("reference_method").find_calls
    small_r, large_r = find_calls([str(shared / f"delphes/{sample}.root")], keep=0)
    boosted, resolved = (
        uproot.open(shared / f"ntuples/{sample}_{channel}.root")["tree"].arrays()
        for channel in ("boosted", "resolved")
    )
    assert small_r.count == ak.count(boosted.jet_pt) + ak.count(resolved.jet_pt)
    assert large_r.count == ak.count(boosted.fj_pt)


def test_it_prints_each_stage_and_the_ratio(tmp_path):
    for kind in ("small_r", "large_r"):
        (tmp_path / f"random_{kind}.onnx").write_bytes(pooling_tagger(kind).onnx)
    main = importlib.import_module("tagging").main
    arguments = [TTBAR, "--rounds", "1", "--models", str(tmp_path)]
    printed = CliRunner().invoke(main, arguments, catch_exceptions=False).output
    stages = [float(time) for time in re.findall(r"^  \w.* ([\d.]+)$", printed, re.MULTILINE)]
    assert len(stages) == 9
    assert sum(stages) == pytest.approx(float(re.search(r"vcb tag +(\S+)", printed)[1]), abs=0.01)
    assert "ratio: " in printed


def test_the_reading_benchmark_finds_the_same_events_both_ways():
    main = importlib.import_module("reading").main
    done = CliRunner().invoke(main, [TTBAR, "--rounds", "1"], catch_exceptions=False)
    assert (done.exit_code, done.output.count("times as fast")) == (0, 2)


def test_the_comparison_of_devices_catches_a_shift_of_the_tag_rates(capsys):
    compare = importlib.import_module("gpu").compare
    model = resolve_model("compact", "small_r")
    jets, flavour = importlib.import_module("real_jets").read_jets([TTBAR], "small_r", 1000)
    scores = predict(model, jets)
    assert compare(model, flavour, scores, scores * np.float32(1 + 2e-7))
    assert f"0 of {len(jets)} jets change region" in capsys.readouterr().out
    assert not compare(model, flavour, scores, scores * np.float32(0.98))


def test_the_gpu_benchmark_runs_against_a_real_server(triton_server):  # noqa: F811
    server = triton_server(*(resolve_model("compact", kind) for kind in ("small_r", "large_r")))
    command = [sys.executable, BENCHMARKS / "gpu.py", TTBAR, "--triton", server.url]
    options = "--sophon compact --sophon-ak4 compact --clients 1 --seconds 0.01"
    printed = subprocess.check_output([*command, *options.split()], text=True)
    assert (printed.count("jets/s"), printed.count("  0 of ")) == (4, 2)
