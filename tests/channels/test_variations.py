import json

import awkward as ak
import numpy as np
import pytest

from vcb_coffea.channels.variations import TABLE_B1, FlavourUncertainties, systematic_factors
from vcb_coffea.config.systematics import Systematic
from vcb_coffea.errors import ConfigError


def events_of(*jet_lists):
    fields = ("flavour", "region", "pt", "eta")
    rows = [[dict(zip(fields, (*jet, 0.0), strict=True)) for jet in jets] for jets in jet_lists]
    return ak.Array({"jets": rows})


def test_table_b1_acts_once_for_each_jet_of_a_source():
    events = events_of([(5, 0, 25.0), (5, 0, 900.0), (4, 2, 50.0), (0, 4, 120.0)], [(0, 1, 100.0)])
    factors = FlavourUncertainties.load(None).factors(events)
    assert len(factors) == 15
    moved = {name: list(values) for name, values in factors.items() if (values != 1).any()}
    assert moved == {
        "ftag_b_B1_up": pytest.approx([1.07 * 1.03, 1]),
        "ftag_c_C1_up": pytest.approx([1.04, 1]),
        "ftag_light_B2_up": pytest.approx([1, 1.25]),
        "ftag_light_N_up": pytest.approx([1.0025, 1]),
    }


def test_a_correctionlib_file_replaces_the_table(tmp_path):
    table = json.loads(TABLE_B1.read_text())
    binning = {"nodetype": "binning", "input": "pt", "edges": [0, 50, 99], "flow": "clamp"}
    table["corrections"][0]["data"] = binning | {"content": [0.5, 0.25]}
    (tmp_path / "own.json").write_text(json.dumps(table))
    factors = FlavourUncertainties.load(tmp_path / "own.json").factors(events_of([(4, 3, 60.0)]))
    assert factors["ftag_c_C2_up"] == pytest.approx([1.25])


@pytest.mark.parametrize(
    ("old", "new"), [('"C2"', '"C3"'), ("flavour_tag_unc", "other"), ("0.22", "22"), ("{", "[")]
)
def test_an_unfit_table_is_refused_on_loading(tmp_path, old, new):
    (tmp_path / "own.json").write_text(TABLE_B1.read_text().replace(old, new))
    with pytest.raises(ConfigError, match=r"own\.json"):
        FlavourUncertainties.load(tmp_path / "own.json")


def test_own_systematics_act_on_their_samples_and_bins():
    events = events_of([(0, 4, 30.0)], [(0, 4, 60.0), (0, 4, 40.0)], [])
    systematics = {
        "rate": Systematic(samples="tw", up=1.1),
        "ht": Systematic(variable="ht", boundaries=[10, 100], up=[1, 2, 3], down=[1, 0.5, 0.4]),
    }
    factors = systematic_factors(events, "ttbar", systematics)
    assert {name: list(values) for name, values in factors.items()} == {
        "rate_up": [1, 1, 1],
        "ht_up": [2, 3, 1],
        "ht_down": [0.5, 0.4, 1],
    }
    np.testing.assert_array_equal(systematic_factors(events, "tw", systematics)["rate_up"], 1.1)
