import numpy as np
import pytest
import synthetic_histograms as synthetic
from blinding_helpers import blinded

from vcb_coffea.histograms.blinding import MAX_OPEN_SIGNAL


@pytest.fixture(scope="module", params=[synthetic.boosted, synthetic.resolved])
def channel(request):
    return request.param(data=(1, synthetic.truth()))


def test_enriched_cells_are_hidden_and_the_others_unchanged(channel):
    hiding = blinded(channel)
    for region, layout in channel.layout.regions.items():
        shown, counts = hiding.observed(region), channel.observed(region)
        is_open = ~np.isnan(shown)
        assert np.isfinite(counts).all()
        assert (shown == counts)[is_open].all()
        assert shown[is_open].sum() > 0.5 * counts.sum()
        if layout.is_weighted:
            yields = channel.by_sample(region, "weighted")[{"variation": "nominal"}].values()
            background, signal = yields.sum(axis=(0, 2, 3)).reshape(2, -1)
            assert signal[is_open].sum() < MAX_OPEN_SIGNAL * background[is_open].sum()
            assert not is_open[(signal > 3 * MAX_OPEN_SIGNAL * background) & (signal > 0.01)].any()
            assert not is_open.all()


def test_all_that_is_more_signal_like_than_a_hidden_cell_is_hidden(channel):
    hiding = blinded(channel)
    for region, layout in channel.layout.regions.items():
        hidden = np.isnan(hiding.observed(region)).reshape(layout.shape).astype(int)
        for index in (n for n, axis in enumerate(layout.axes) if axis.rises):
            assert (np.diff(hidden, axis=index) >= 0).all()


def test_what_is_hidden_does_not_depend_on_the_data():
    few, many = (synthetic.boosted(2000, data=(1, synthetic.truth(mu))) for mu in (0, 50))
    hidden = [np.isnan(blinded(one).observed("candidates")) for one in (few, many)]
    assert (hidden[0] == hidden[1]).all()
