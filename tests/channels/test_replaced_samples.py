"""A sample that replaces part of another moves as those events would in an inclusive sample."""

from dataclasses import replace

import numpy as np
import pytest
from channel_helpers import run, setup_for
from synthetic_events import random_chunk

SIGNAL = {"cb": {"files": "unused.root", "role": "signal", "replaces": "ttbar"}}


def varied(sample, systematic, samples=SIGNAL, more=None):
    """The up variation over the nominal yield, of the same events under any sample's name."""
    chunk = random_chunk(200)
    changes = {"samples": samples, "systematics": {"own": systematic} | (more or {})}
    setup = setup_for(chunk, changes=changes)
    setup = replace(setup, datasets={"ttbar": replace(setup.datasets["ttbar"], sample=sample)})
    yields = run("boosted", chunk, setup)["direct"].project("variation")
    return yields["own_up"].value / yields["nominal"].value


@pytest.mark.parametrize("kind", [{"up": 1.2}, {"shift": "mass_scale", "size": 0.1}])
@pytest.mark.parametrize(
    "reach", [{"samples": "ttbar"}, {"truth": 'sample == "ttbar"'}, {"truth": "sample != 'other'"}]
)
def test_the_signal_moves_with_the_sample_that_it_replaces(kind, reach):
    assert varied("cb", kind | reach) == varied("ttbar", kind | reach) != 1
    assert varied("other", kind | reach) == 1


@pytest.mark.parametrize(
    ("reach", "moved"),
    [
        ({"samples": "cb"}, ["cb"]),
        ({"truth": "sample in ('cb', 'other')"}, ["cb", "other"]),
        ({"truth": "sample not in ['ttbar']"}, ["other"]),
        ({"truth": "'ttbar' == sample and sample != 'cb'"}, ["ttbar"]),
    ],
)
def test_it_can_still_be_named_alone_or_left_out(reach, moved):
    for sample in ("ttbar", "cb", "other"):
        assert np.isclose(varied(sample, {"up": 1.2} | reach), 1.2 if sample in moved else 1)


def test_so_does_an_alternative_to_the_signal():
    samples = SIGNAL | {"soft": {"files": "unused.root", "role": "alternative", "replaces": "cb"}}
    found = varied("soft", {"up": 1.2, "samples": "ttbar"}, samples, {"x": {"alternative": "soft"}})
    assert found == pytest.approx(1.2)
