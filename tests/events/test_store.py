import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic_events import random_chunk

from vcb_coffea.errors import BadFileError, FormatError, InputError
from vcb_coffea.events import store
from vcb_coffea.events.tagged import join


@pytest.mark.parametrize("n", [0, 1, 50])
def test_events_and_totals_come_back_whole(n):
    chunk = random_chunk(n)
    loaded = store.from_parquet(store.to_parquet(chunk), "name")
    loaded = store.from_parquet(store.to_parquet(loaded), "name")
    assert loaded.events.to_list() == chunk.events.to_list()
    assert loaded.events.type == chunk.events.type
    np.testing.assert_array_equal(loaded.totals.table, chunk.totals.table)


def test_plain_awkward_reads_full_and_empty_files_together(tmp_path):
    for n in (0, 30):
        (tmp_path / f"{n}.parquet").write_bytes(store.to_parquet(random_chunk(n)))
    events = ak.from_parquet(str(tmp_path / "*.parquet"))
    assert events.to_list() == random_chunk(30).events.to_list()


@given(n=st.integers(0, 40), rows=st.integers(1, 50))
def test_blocks_join_to_the_whole(n, rows):
    chunk = random_chunk(n)
    joined = join(list(chunk.blocks(rows)))
    assert joined.events.to_list() == chunk.events.to_list()
    assert joined.totals.sum_weights == chunk.totals.sum_weights


def test_damage_is_noticed():
    content = store.to_parquet(random_chunk(500))
    flipped = content[:3000] + bytes([content[3000] ^ 1]) + content[3001:]
    for damaged in (content[:-100], flipped):
        with pytest.raises(BadFileError, match="name: damaged"):
            store.from_parquet(damaged, "name")


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(store, "FORMAT_VERSION", 2)
        content = store.to_parquet(random_chunk(1))
    with pytest.raises(FormatError, match="format version 2"):
        store.from_parquet(content, "name")


def test_other_parquet_files_are_refused(tmp_path):
    ak.to_parquet(ak.Array({"x": [1]}), tmp_path / "other.parquet")
    with pytest.raises(InputError, match="not of tagged events"):
        store.read_header(tmp_path / "other.parquet")
