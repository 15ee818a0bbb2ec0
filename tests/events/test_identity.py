from dataclasses import replace
from pathlib import Path

import awkward as ak
import pytest
import uproot
from tagging_helpers import TTBAR, pooling_job, tag_file

from vcb_coffea.config.selection import Selection
from vcb_coffea.events import store
from vcb_coffea.sources import delphes
from vcb_coffea.sources.base import Chunk

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(scope="module")
def events():
    return tag_file(TTBAR, pooling_job()).events


def by_entry(events):
    return dict(zip(events.entry.to_list(), events.id.to_list(), strict=True))


def test_each_event_has_its_own(events):
    others = tag_file(DATA / "ttbar_cb.root", pooling_job()).events
    assert len({*events.id.to_list(), *others.id.to_list()}) == len(events) + len(others)


def test_a_file_with_another_uuid_has_the_same(events, tmp_path):
    with uproot.open(TTBAR) as file:
        uuid = file.file.uuid.bytes
    (tmp_path / "again.root").write_bytes(Path(TTBAR).read_bytes().replace(uuid, uuid[::-1]))
    again = tag_file(tmp_path / "again.root", pooling_job()).events
    assert again.file_id[0] != events.file_id[0]
    assert by_entry(again) == by_entry(events)


def test_chunks_and_jet_cuts_change_none(events):
    job = replace(pooling_job(), selection=Selection.parse({"jet": {"max_abs_eta": 2}}, "test"))
    parts = [delphes.tag_chunk(Chunk(TTBAR, *span, 7), job).events for span in ((0, 33), (33, 100))]
    found = by_entry(ak.concatenate(parts))
    assert len(found) > 40
    assert found.items() <= by_entry(events).items()


def test_events_tagged_by_release_0_1_0_have_the_same(events):
    path = DATA / "release_0_1_0/tagged/ttbar.parquet"
    old = by_entry(store.from_parquet(path.read_bytes(), path).events)
    assert len(old) > 30
    assert old.items() <= by_entry(events).items()
