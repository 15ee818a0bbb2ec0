import awkward as ak
import pytest
from analyses import COMPACT

import vcb_coffea as vcb
from vcb_coffea.errors import ConfigError
from vcb_coffea.simulation.options import slices_from
from vcb_coffea.simulation.production import produce


def test_both_w_bosons_decay_to_leptons(environment, tmp_path):
    (record,) = produce(slices_from("ttbar_dilepton"), tmp_path, 60, environment)
    # Pythia's own branching fractions must not enter a second time.
    assert record.cross_section == pytest.approx(832 * 0.324**2, rel=0.01)
    tree = {"samples": {"ttbar": {"files": "unused.root"}}, "models": COMPACT}
    selection = {"n_leptons": [0, 2], "resolved_min_jets": 0}
    analysis = vcb.Analysis.parse(tree | {"selection": selection}, "test")
    events = vcb.open_events(tmp_path / "ttbar_dilepton/all/*.root", analysis=analysis)
    assert len(events) == 60
    assert not ak.any(events.has_hadronic_w)
    charges = ak.sum(events.leptons.charge, axis=1)[events.n_leptons == 2]
    assert charges.to_list() == [0] * len(charges) != []


def test_it_cannot_be_enriched_for_channels_that_it_is_not_in():
    with pytest.raises(ConfigError, match="--enrich is for"):
        slices_from("ttbar_dilepton", enrich="resolved")
