import numpy as np
from channel_helpers import setup_for, with_responses
from synthetic_events import random_chunk

import vcb_coffea as vcb
from vcb_coffea.channels.filling import Filling
from vcb_coffea.events.dataset import as_dataset


def test_each_events_chances_add_up_to_the_weighted_yields():
    chunk = random_chunk(300)
    setup = with_responses(setup_for(chunk), chunk)
    processor, events = (
        vcb.shipped_processor("boosted")(setup, "boosted"),
        as_dataset(chunk, "ttbar"),
    )
    processor.classifier = None
    processor.regions = lambda: {
        "own": vcb.Region({"d_bc": vcb.DBc(setup.analysis.boosted.d_bc_edges)})
    }
    processor.controls = dict
    batches = Filling(processor, events).chances("own")
    total = sum(some.weight_per_fb.to_numpy() @ chances for some, _, chances in batches)
    weighted = vcb.run_processor(processor, events)["weighted"][{"variation": "nominal"}]
    np.testing.assert_allclose(total, weighted.project("d_bc").values())
    assert total.all()
