"""Release 0.2.0 tagged Les Houches events with shower weights that held the nominal one twice."""

from dataclasses import replace
from pathlib import Path

import awkward as ak
import numpy as np
import pytest

from vcb_coffea.events import store

TAGGED = Path(__file__).parents[2] / "demo/tagged/tw_cb-resolved.parquet"


@pytest.mark.parametrize(("version", "source"), [(2, "a checksum"), (2, None), (3, "a checksum")])
def test_they_are_mended_once_and_no_others_are_touched(monkeypatch, version, source):
    chunk = store.from_parquet(TAGGED.read_bytes(), "demo")
    sound, weight = chunk.events.variations, 1e7 * chunk.events.weight
    is_inflated = bool(version == 2 and source)
    stored = ak.values_astype(sound * weight, np.float32) if is_inflated else sound
    events = ak.with_field(ak.with_field(chunk.events, weight, "weight"), stored, "variations")
    jobs = [
        job.model_copy(update={"sample": job.sample.model_copy(update={"source": source})})
        for job in chunk.origin.simulation
    ]
    origin = chunk.origin.model_copy(update={"simulation": tuple(jobs)})
    with monkeypatch.context() as patch:
        patch.setattr(store, "FORMAT_VERSION", version)
        content = store.to_parquet(replace(chunk, events=events, origin=origin))

    opened = store.from_parquet(content, "old")
    again = store.from_parquet(store.to_parquet(opened), "stored again")
    for found in (opened, again):
        np.testing.assert_allclose(found.events.variations, sound, rtol=1e-6)
        assert ("isr_up" in found.totals.varied_weights) != is_inflated
