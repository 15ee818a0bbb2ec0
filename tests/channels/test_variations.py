import gzip
import json

import awkward as ak
import correctionlib
import numpy as np
import pytest
from channel_helpers import run, setup_for
from synthetic_events import random_chunk

from vcb_coffea.channels.flavour_tagging import SOURCES, TABLE_B1, FlavourUncertainties
from vcb_coffea.errors import ConfigError, InputError
from vcb_coffea.events.arrays import flat


def jets_of(*jets):
    return ak.Array([{"hadron_flavour": flavour, "pt": pt, "eta": 0.0} for flavour, pt in jets])


def test_table_b1_acts_on_the_jets_of_each_source_alone():
    factors = FlavourUncertainties.load(None).factors(jets_of((5, 25.0), (4, 50.0), (0, 120.0)))
    for jet, tag, source, factor in (
        (0, 0, "b_B1", 1.07),
        (1, 2, "c_C1", 1.04),
        (2, 4, "light_N", 1.0025),
    ):
        expected = np.where(np.array(SOURCES) == f"ftag_{source}_up", factor, 1)
        np.testing.assert_allclose(factors[jet, tag], expected)


def test_correctionlib_itself_opens_table_b1():
    table = correctionlib.CorrectionSet.from_file(str(TABLE_B1))["flavour_tag_uncertainty"]
    assert table.evaluate(5, "B1", 25.0) == 0.07


@pytest.mark.parametrize("name", ["own.json", "own [1].json.gz"])
def test_a_correctionlib_file_replaces_the_table(tmp_path, name):
    table = json.loads(TABLE_B1.read_text())
    binning = {"nodetype": "binning", "input": "pt", "edges": [0, 50, 99], "flow": "clamp"}
    table["corrections"][0]["data"] = binning | {"content": [0.5, 0.25]}
    content = json.dumps(table).encode("utf-8-sig")
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    factors = FlavourUncertainties.load(tmp_path / name).factors(jets_of((4, 60.0)))
    assert factors[0, 3, SOURCES.index("ftag_c_C2_up")] == 1.25


@pytest.mark.parametrize(
    ("old", "new"), [('"C2"', '"C3"'), ("flavour_tag_unc", "other"), ("0.22", "22"), ("{", "[")]
)
def test_an_unfit_table_is_refused_on_loading(tmp_path, old, new):
    (tmp_path / "own.json").write_text(TABLE_B1.read_text().replace(old, new))
    with pytest.raises(ConfigError, match=r"own\.json"):
        FlavourUncertainties.load(tmp_path / "own.json")


def with_weights(chunk, ratios):
    events = ak.with_field(chunk.events, ak.from_regular(ratios), "variations")
    contents = chunk.contents.model_copy(update={"variations": ("high", "low")})
    return type(chunk)(events, chunk.totals, contents, origin=chunk.origin)


def test_reweightings_act_on_their_samples_events_and_bins():
    ratios = np.random.default_rng(1).uniform(0.5, 1.5, (400, 2)).astype(np.float32)
    chunk = with_weights(random_chunk(400), ratios)
    systematics = {
        "elsewhere": {"samples": "other", "up": 1.1},
        "on_top_bc": {"truth": 'category == "top_bc"', "up": 1.5},
        "met": {"variable": "met", "boundaries": [30, 90], "up": [1, 2, 3], "down": [1, 0.6, 0.7]},
        "stored": {"weights": ["low", "high"]},
    }
    found = run("boosted", chunk, setup_for(chunk, systematics))["direct"].project("variation")
    inside = ~flat(ak.is_none(chunk.events.w_candidate))
    events, ratios = chunk.events[inside], ratios[inside]
    met = np.digitize(flat(events.met.pt), [30, 90])
    expected = {
        "elsewhere_up": np.ones(len(events)),
        "on_top_bc_up": np.where(flat(events.w_candidate.category == "top_bc"), 1.5, 1),
        "met_up": np.array([1, 2, 3])[met],
        "met_down": np.array([1, 0.6, 0.7])[met],
        "stored_up": ratios[:, 1],
        "stored_down": ratios[:, 0],
    }
    for name, factors in expected.items():
        assert found[name].value == pytest.approx(1e9 * flat(events.weight) @ factors), name


def test_a_missing_weight_is_an_error_unless_its_systematic_is_a_default():
    chunk = random_chunk(10)
    with pytest.raises(InputError, match=r"systematics\.pdf: ttbar has no weight lhe_2"):
        setup_for(chunk, {"pdf": {"weights": "lhe_2"}})
    analysis = setup_for(chunk).analysis.model_copy(update={"systematics": {}})
    plan = type(setup_for(chunk).variations["boosted"]).plan(analysis, {"ttbar": chunk.contents})
    assert any("shower_fsr" in caveat and "ttbar" in caveat for caveat in plan.caveats)


def test_a_mistyped_truth_label_is_refused():
    chunk = random_chunk(50)
    for condition, message in (('category == "topbc"', "never 'topbc'"), ("ttb", "'ttb' is not")):
        with pytest.raises(ConfigError, match=message):
            run("boosted", chunk, setup_for(chunk, {"own": {"truth": condition, "up": 1.1}}))
