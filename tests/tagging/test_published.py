"""The test of the published Sophon, with an untrained network in its place."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pyarrow.parquet as pq
import pytest
from analyses import DATA
from tagging_helpers import pooling_tagger

from vcb_coffea import Analysis
from vcb_coffea.pipeline.check import check_analysis
from vcb_coffea.tagging import published
from vcb_coffea.tagging.cards import published_card, resolve_model
from vcb_coffea.tagging.jetclass2 import particles_of


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(published, "user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setattr(published, "EXAMPLE_URL", (tmp_path / "absent").as_uri())
    return tmp_path / "cache"


@pytest.fixture
def example(shared, monkeypatch):
    path = shared / "public/JetClassII_example.parquet"
    monkeypatch.setattr(published, "EXAMPLE_URL", path.as_uri())
    return path


@pytest.fixture
def stand_in(shared, example, monkeypatch):
    """Taken for the published file, with its own graph's scores as the reference."""
    model = resolve_model(shared / "probe_models/sophon.onnx", "large_r")
    jet = particles_of(pq.read_table(example).to_batches()[0]).take([1])
    (scores,) = onnxruntime.InferenceSession(model.onnx).run(None, jet.padded(128))
    monkeypatch.setattr(published, "SOPHON_SHA256", model.sha256)
    monkeypatch.setattr(published, "REFERENCE_SCORES", tuple(scores[0, :5]))
    return model


def test_the_right_scores_pass_and_the_example_is_kept(stand_in, monkeypatch, tmp_path, caplog):
    assert published.reference_problems(stand_in) == []
    monkeypatch.setattr(published, "EXAMPLE_URL", (tmp_path / "absent").as_uri())
    assert published.reference_problems(stand_in) == []
    assert "not tested" not in caplog.text


def test_a_wrong_input_feature_is_caught(stand_in, monkeypatch):
    def with_eta_and_phi_swapped(rows):
        jets = particles_of(rows)
        return replace(jets, features=jets.features[:, np.r_[:15, 16, 15]])

    monkeypatch.setattr(published, "particles_of", with_eta_and_phi_swapped)
    (problem,) = published.reference_problems(stand_in)
    assert "It is the file that they used" in problem


def test_another_file_from_the_hub_is_named(example):
    model = replace(pooling_tagger("large_r"), card=published_card("large_r"))
    (problem,) = published.reference_problems(model)
    assert "0.00087491" in problem
    assert "not the file" in problem


def test_without_the_example_it_says_that_nothing_was_tested(cache, caplog):
    assert published.reference_problems(pooling_tagger("large_r")) == []
    assert not caplog.records
    model = replace(pooling_tagger("large_r"), card=published_card("large_r"))
    assert published.reference_problems(model) == []
    assert "not tested" in caplog.text
    assert str(cache) in caplog.text


def test_vcb_check_lists_it(stand_in, shared, monkeypatch, tmp_path):
    monkeypatch.setattr(published, "REFERENCE_SCORES", (0.2,) * 5)
    (tmp_path / "analysis.yml").write_text(
        f"models: {{sophon: {shared}/probe_models/sophon.onnx, sophon_ak4: compact}}\n"
        f"samples: {{ttbar: {{files: {DATA}/ttbar.root, cross_section: 1}}}}\n"
    )
    problems = check_analysis(Analysis.load(tmp_path / "analysis.yml")).problems
    assert any("authors' example jet" in problem for problem in problems)
