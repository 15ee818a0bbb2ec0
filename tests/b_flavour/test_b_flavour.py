import json

import numpy as np
import pytest
from analyses import DATA, vcb, write_yaml

from vcb_coffea.b_flavour.baseline import OppositeSide, tagging_particles
from vcb_coffea.b_flavour.power import Calibration, compare
from vcb_coffea.b_flavour.study import network_tags
from vcb_coffea.b_flavour.tracks import read_mesons
from vcb_coffea.errors import InputError
from vcb_coffea.tagging.cards import load_model

FIXTURE = str(DATA / "b_mesons.root")


@pytest.fixture(scope="module")
def mesons():
    return read_mesons(FIXTURE)


def toy_tags(size, seed, true_per_claimed=1.0):
    """Half are tagged, with a true dilution uniform up to 0.6: the power is 6%."""
    random = np.random.default_rng(seed)
    is_anti = random.random(size) < 0.5
    dilution = random.uniform(0, 0.6, size) * (random.random(size) < 0.5)
    right = random.random(size) < (1 + dilution) / 2
    return np.where(right != is_anti, 1, -1) * dilution / true_per_claimed, is_anti


def test_power_of_a_known_tagger():
    tags, is_anti = toy_tags(20_000, 1)
    found, useless, gain = compare(tags, np.roll(tags, 1), is_anti)
    assert found.efficiency.value == pytest.approx(0.5, abs=0.01)
    assert found.power.value == pytest.approx(0.06, abs=3 * found.power.error)
    assert found.power.error == pytest.approx(2 * np.sqrt(0.06 / 20_000), rel=0.25)
    assert found.power.value == pytest.approx(
        found.efficiency.value * (1 - 2 * found.mistag.value) ** 2
    )
    assert useless.power.value < 0.001
    assert gain.value == pytest.approx(found.power.value - useless.power.value)


def test_calibration_undoes_overconfidence():
    calibration = Calibration.fit(*toy_tags(100_000, 2, true_per_claimed=0.7))
    assert (calibration.offset, calibration.slope) == pytest.approx((0, 0.7), abs=0.05)


def test_tracks_are_in_acceptance(mesons):
    assert len(mesons) == 300
    assert 0.4 < mesons.is_anti.mean() < 0.6
    assert np.abs(mesons.feature("eta")).max() < 1.51
    assert np.isfinite(mesons.tracks.features).all()


def test_opposite_side_tag_flips_with_charge(mesons):
    events, rows = tagging_particles(mesons)
    assert 0 < len(events) < len(mesons)
    assert not mesons.feature("is_pion")[rows].any()
    tagger = OppositeSide.fit(mesons)
    assert tagger(mesons).any()
    np.testing.assert_array_equal(tagger(mesons.conjugated()), -tagger(mesons))


def test_another_sample_is_refused():
    with pytest.raises(InputError, match="b_mesons"):
        read_mesons(str(DATA / "qcd.root"))


def test_command_trains_exports_and_measures(mesons, tmp_path):
    recipe = write_yaml(tmp_path / "r.yml", {"task": "b_flavour", "optimisation": {"epochs": 2}})
    assert "Opposite side" in vcb("train", recipe, FIXTURE, "-o", tmp_path / "model")
    stored = json.loads((tmp_path / "model/tagging_power.json").read_text())
    assert stored["events"] == {"training": 180, "calibration": 45, "test": 75}
    assert np.ptp(network_tags(load_model(tmp_path / "model"), mesons)) > 0
