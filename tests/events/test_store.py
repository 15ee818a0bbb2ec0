import json
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic_events import random_chunk

from vcb_coffea.errors import BadFileError, FormatError, InputError
from vcb_coffea.events import store
from vcb_coffea.events.tagged import join

ROOT = Path(__file__).parents[2]
OLD = sorted(ROOT.glob("tests/data/release_0_1_0/tagged/*.parquet"))


@pytest.mark.parametrize("n", [0, 1, 50])
def test_events_and_totals_come_back_whole(n):
    chunk = random_chunk(n)
    loaded = store.from_parquet(store.to_parquet(chunk), "name")
    loaded = store.from_parquet(store.to_parquet(loaded), "name")
    assert loaded.events.to_list() == chunk.events.to_list()
    assert loaded.events.type == chunk.events.type
    np.testing.assert_array_equal(loaded.totals.table, chunk.totals.table)
    assert (loaded.contents, loaded.origin) == (chunk.contents, chunk.origin)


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
        patch.setattr(store, "FORMAT_VERSION", 99)
        content = store.to_parquet(random_chunk(1))
    with pytest.raises(FormatError, match="format version 99"):
        store.from_parquet(content, "name")


def test_other_parquet_files_are_refused(tmp_path):
    ak.to_parquet(ak.Array({"x": [1]}), tmp_path / "other.parquet")
    with pytest.raises(InputError, match="not of tagged events"):
        store.read_header(tmp_path / "other.parquet")


def flipped(content, at, bit):
    return content[:at] + bytes([content[at] ^ 1 << bit]) + content[at + 1 :]


def test_every_flipped_bit_of_the_metadata_is_refused():
    content = store.to_parquet(random_chunk(3))
    metadata = pq.read_metadata(pa.BufferReader(content)).metadata
    for key in (b"vcb_coffea", b"vcb_coffea_sha256"):
        start = content.index(metadata[key])
        for at in range(content.rindex(key, 0, start), start + len(metadata[key])):
            with pytest.raises(BadFileError, match="name: damaged"):
                store.header_of(flipped(content, at, at % 8), "name")


def test_no_flipped_bit_of_the_footer_changes_what_is_read():
    chunk, rng = random_chunk(3), np.random.default_rng(0)
    content, events = store.to_parquet(chunk), chunk.events.to_list()
    footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    names = [content.index(name, footer) + 2 for name in (b"prob_c", b"weight", b"d_bc")]
    for at in [*names, *rng.integers(footer, len(content), 150)]:
        try:
            loaded = store.from_parquet(flipped(content, at, int(rng.integers(8))), "name")
        except BadFileError:
            continue
        assert loaded.events.to_list() == events
        assert (loaded.contents, loaded.origin) == (chunk.contents, chunk.origin)
        np.testing.assert_array_equal(loaded.totals.table, chunk.totals.table)


def test_a_flipped_bit_in_the_metadata_of_version_1_is_refused():
    content = OLD[0].read_bytes()
    at = content.index(b'"sum_weights": ') + len(b'"sum_weights": ')
    with pytest.raises(BadFileError, match="damaged"):
        store.header_of(flipped(content, at, 0), "name")


def assert_holds(new, old):
    for field in old.fields:
        assert_holds(new[field], old[field])
    if not old.fields:
        assert ak.array_equal(new, old, same_content_types=False, check_regular=False)


@pytest.mark.parametrize("path", OLD, ids=lambda path: f"{path.parts[-3]}/{path.stem}")
def test_files_of_version_1_open_whole(path):
    old, chunk = ak.from_parquet(path), store.from_parquet(path.read_bytes(), path)
    header = json.loads(pq.read_metadata(path).metadata[b"vcb_coffea"])
    assert header["format_version"] == 1
    assert_holds(chunk.events, old)
    assert_holds(chunk.without_margins().events, old)
    assert ak.all(chunk.events.jets.hadron_flavour == old.jets.flavour)
    assert chunk.totals.to_json()["cutflow"] == header["cutflow"]
    assert "hadrons" in chunk.contents.lacks
    assert store.read_identities(path).tolist() == chunk.events.id.to_list()
    assert len(set(chunk.events.id.to_list())) == len(old)


def test_version_1_joins_with_today_and_is_stored_again():
    old, new = store.from_parquet(OLD[0].read_bytes(), "old"), random_chunk(5)
    both = store.from_parquet(store.to_parquet(join([old, new])), "both")
    assert both.events.to_list() == old.events.to_list() + new.events.to_list()
    assert both.contents == old.contents
    np.testing.assert_array_equal(both.totals.table, old.totals.table + new.totals.table)
