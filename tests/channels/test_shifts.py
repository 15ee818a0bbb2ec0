"""Shifts of tagged events, against shifting a real Delphes file's objects before tagging."""

import json
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
from analyses import DATA
from channel_helpers import ByKinematics, run, setup_for
from synthetic_events import random_chunk

from vcb_coffea.channels.shifts import ObjectShift
from vcb_coffea.channels.variations import Variations
from vcb_coffea.config.selection import Margins, Selection
from vcb_coffea.config.systematics import Systematic
from vcb_coffea.errors import InputError
from vcb_coffea.events.arrays import flat
from vcb_coffea.events.building.assemble import assemble
from vcb_coffea.events.building.objects import delta_r
from vcb_coffea.events.building.select import select
from vcb_coffea.events.building.truth import find_truth
from vcb_coffea.sources import delphes
from vcb_coffea.sources.detect import probe

# The fixture's large-R jets start at 200 GeV, so the cut stands above that.
CUTS = {"w_candidate": {"min_pt": 240}}


def fixed_scores(jets, large_jets):
    """They follow a jet's direction, which no shift changes."""
    prob_b = (np.sin(40 * jets.phi) + 1) / 2
    scores = {"prob_b": prob_b, "prob_c": (1 - prob_b) / 2, "prob_l": (1 - prob_b) / 2}
    return scores | {"d_bc": (np.sin(40 * large_jets.phi) + 1) / 2}


def tagged(raw):
    return assemble(raw, Selection(**CUTS), Margins(), fixed_scores, 1)


@pytest.fixture(scope="module")
def raw():
    file = probe(str(DATA / "ttbar.root"))
    yield from map(delphes.read_events, delphes.open_blocks(file.url, 0, file.entries))


def scaled(objects, factor):
    return replace(objects, pt=objects.pt * factor, mass=objects.mass * factor)


def with_jets_scaled(raw, factor):
    """Missing pT follows the jets that tagged events keep."""
    jets, lepton = raw.jets, select(raw, Selection(), Margins()).lepton
    is_kept = delta_r(jets, lepton["eta"][jets.event], lepton["phi"][jets.event]) > 0.4
    gain = (factor - 1) * jets.pt * (is_kept & (jets.pt >= 20) & (np.abs(jets.eta) < 2.5))
    met = raw.met["pt"] * np.exp(1j * raw.met["phi"].astype(float))
    np.subtract.at(met, jets.event, gain * np.exp(1j * jets.phi))
    return replace(raw, jets=scaled(jets, factor), met={"pt": np.abs(met), "phi": np.angle(met)})


def by_hand(raw, name, factor):
    if name == "mass":
        large = raw.large_jets
        return replace(raw, large_jets=large.with_columns(msd=large.more["msd"] * factor))
    if name == "b_scale":
        is_b = find_truth(raw, 0.8).jets.more["hadron_flavour"] == 5
        return with_jets_scaled(raw, np.where(is_b, factor, 1))
    return replace(with_jets_scaled(raw, factor), large_jets=scaled(raw.large_jets, factor))


SHIFTS = {
    "scale": {"shift": "jet_scale", "size": 0.15},
    "b_scale": {"shift": "jet_scale", "size": 0.15, "flavour": "b"},
    "mass": {"shift": "mass_scale", "size": 0.15},
}


@pytest.mark.parametrize("channel", ["boosted", "resolved"])
def test_a_shift_equals_shifting_before_tagging(raw, channel):
    def histograms(chunk, systematics=None):
        setup = setup_for(chunk, systematics, {"selection": CUTS}, scale=1)
        return run(channel, chunk, setup, ByKinematics())

    shifted = histograms(tagged(raw), SHIFTS)
    for name in SHIFTS:
        for side, factor in (("up", 1.15), ("down", 0.85)):
            expected, moved = histograms(tagged(by_hand(raw, name, factor))), False
            for key in (key for key in expected if "split" in expected[key].axes.name):
                # An event's identity, and so its split, comes from its missing pT.
                found, before, wanted = (
                    one[key][{"variation": variation, "split": sum}].values()
                    for one, variation in (
                        (shifted, f"{name}_{side}"),
                        (shifted, "nominal"),
                        (expected, "nominal"),
                    )
                )
                np.testing.assert_allclose(found, wanted, err_msg=f"{name}_{side}: {key}")
                moved |= (found != before).any()
            assert moved, f"{name}_{side}"


def shifted_events(chunk, **settings):
    shift = ObjectShift(Systematic(**settings), 1)
    return shift(chunk.events, np.ones(len(chunk.events), bool))


@pytest.mark.parametrize("has_generated", [True, False])
@pytest.mark.parametrize(
    ("shift", "collection", "field", "resolution"),
    [("jet_resolution", "jets", "pt", 0.15), ("mass_resolution", "large_jets", "msd", 0.1)],
)
def test_a_resolution_widens_by_its_size(shift, collection, field, resolution, has_generated):
    chunk, rng = random_chunk(20_000), np.random.default_rng(1)
    objects = chunk.events[collection]
    true = flat(objects[field])
    objects[field] = ak.unflatten(true * rng.normal(1, resolution, len(true)), ak.num(objects))
    objects[f"generator_{field}"] = ak.unflatten(true * has_generated, ak.num(objects))
    chunk = replace(chunk, events=ak.with_field(chunk.events, objects, collection))
    response = flat(shifted_events(chunk, shift=shift, size=0.1)[collection][field]) / true
    assert response.std() / (flat(objects[field]) / true).std() == pytest.approx(1.1, abs=0.012)
    assert response.mean() == pytest.approx(1, abs=0.004)


def test_a_correctionlib_file_gives_each_jet_its_size(tmp_path):
    data = {"nodetype": "binning", "input": "JetEta", "edges": [-5, 0, 5], "flow": "clamp"}
    inputs = [{"name": name, "type": "real"} for name in ("JetEta", "JetPt")]
    correction = {"name": "total", "version": 1, "inputs": inputs}
    correction |= {
        "output": {"name": "size", "type": "real"},
        "data": data | {"content": [0.01, 0.04]},
    }
    (tmp_path / "jes.json").write_text(
        json.dumps({"schema_version": 2, "corrections": [correction]})
    )
    chunk = random_chunk(100)
    setup = setup_for(chunk, {"own": {"shift": "jet_scale", "file": str(tmp_path / "jes.json")}})
    moved = setup.variations["resolved"].shifts["own_down"](chunk.events, np.ones(100, bool))
    expected = np.where(flat(chunk.events.jets.eta) < 0, 0.99, 0.96)
    np.testing.assert_allclose(flat(moved.jets.pt / chunk.events.jets.pt), expected, rtol=1e-6)


def test_going_past_a_margin_is_an_error_and_a_default_says_what_it_did_instead():
    chunk = random_chunk(10)
    with pytest.raises(InputError, match=r"own_up needs ttbar to be tagged with margins\.jet_pt"):
        setup_for(chunk, {"own": {"shift": "jet_scale", "size": 0.3}})
    analysis = setup_for(chunk).analysis.model_copy(update={"systematics": {}})
    plan = Variations.plan(analysis, {"ttbar": chunk.without_margins().contents})
    assert set(plan.shifts) == {"jes_down", "jes_b_down"}
    assert set(plan.unavailable) == {"jer", "jms", "jmr"}
    assert any("jes is the mirror image" in caveat for caveat in plan.caveats)

    setup = setup_for(chunk, {"own": {"shift": "jet_scale", "size": 0.02}})
    with pytest.raises(InputError, match="margins=True"):
        run("resolved", chunk.without_margins(), setup)
