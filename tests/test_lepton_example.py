"""examples/lepton_channels, as a user runs it from a clone."""

from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from analyses import invoke

import vcb_coffea as vcb

ANALYSIS = Path(__file__).parents[1] / "examples/lepton_channels/analysis.yml"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lepton_channels")
    invoke("run", ANALYSIS, "-o", folder, "--workers", 0)
    return folder


def test_all_three_channels_are_fitted_and_plotted(out):
    results = vcb.Results.load(out / "results.json")
    quoted = results.measurement["leptons"]["140"]
    assert quoted.stat < 0.2 < quoted.total
    assert "pile_up" in {parameter.name for parameter in results.diagnostics.parameters}
    control = [each.yields for each in results.bins if each.region.startswith("dilepton")]
    total = sum(sum(yields.values()) for yields in control)
    assert sum(yields["dileptonic"] for yields in control) > 0.9 * total
    for channel in ("electron", "muon", "dilepton"):
        assert (out / f"figures/control_{channel}_vertices.pdf").exists()


@pytest.mark.parametrize("channel", ["electron", "muon", "dilepton"])
def test_the_plot_of_the_kept_branch_has_the_stored_events(out, channel):
    events = ak.from_parquet(str(ANALYSIS.parent / "events/ttbar_dilepton-*.parquet"))
    jets, leptons = events.jets[events.jets.pt >= 25], events.leptons
    jet, lepton = ak.unzip(ak.cartesian([jets, leptons], nested=True))
    turn = (jet.phi - lepton.phi + np.pi) % (2 * np.pi) - np.pi
    n_jets = ak.sum(ak.all(np.hypot(jet.eta - lepton.eta, turn) > 0.4, axis=2), axis=1)
    flavours = ak.sum(leptons.flavour, axis=1)
    chosen = {
        "electron": (flavours == 11) & (n_jets >= 4),
        "muon": (flavours == 13) & (n_jets >= 4),
        "dilepton": (ak.num(leptons) == 2) & (ak.sum(leptons.charge, axis=1) == 0) & (n_jets >= 2),
    }[channel]
    expected = np.histogram(events.Vertex_size[chosen], [0, *range(15, 51, 5), 999])[0]

    histograms = vcb.AnalysisHistograms.load(out / "histograms.zip").channels[channel]
    plot = histograms["vertices"][{"dataset": "ttbar_dilepton", "variation": "nominal"}]
    per_event = (
        histograms["cutflow"].project("dataset", "step")["ttbar_dilepton", "all"].value / 1500
    )
    np.testing.assert_allclose(plot.project("vertices").values(), per_event * expected)
    assert np.count_nonzero(expected) > 3
