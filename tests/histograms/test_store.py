import io
import json
import weakref
import zipfile
from pathlib import Path

import hist
import numpy as np
import pytest
import synthetic_histograms as synthetic
import uhi.io.zip
import uproot

from vcb_coffea.errors import FormatError
from vcb_coffea.histograms.channel import Entries
from vcb_coffea.histograms.root_file import to_root
from vcb_coffea.histograms.store import AnalysisHistograms
from vcb_coffea.results.results import Results

RELEASE = Path(__file__).parents[1] / "data" / "release_0_1_0"


@pytest.fixture(scope="module")
def channel():
    return synthetic.boosted(100, data=(0.1, synthetic.truth()))


def assert_equal(found, expected):
    assert found.axes.name == expected.axes.name
    assert [list(axis) for axis in found.axes] == [list(axis) for axis in expected.axes]
    np.testing.assert_array_equal(found.view(flow=True), expected.view(flow=True))


def test_stored_histograms_come_back_whole(channel, tmp_path):
    rest = {"resolved": "no"}, {"energy": 13}, ["a caveat"], {"a/b c/d": [(1, 2)]}
    AnalysisHistograms({"boosted": channel}, *rest).save(tmp_path / "h.zip")
    loaded = AnalysisHistograms.load(tmp_path / "h.zip")
    assert (loaded.absent, loaded.provenance, loaded.caveats, loaded.shared_events) == rest
    again = loaded.channels["boosted"]
    assert (again.layout, list(again)) == (channel.layout, list(channel))
    for name, histogram in channel.entries.items():
        assert_equal(again.entries[name], histogram)


def test_compressed_entries_read_the_same(channel):
    packed = Entries(channel.entries)
    for name, histogram in channel.entries.items():
        packed.compress(name)
        assert_equal(packed[name], histogram)


def test_a_newer_format_and_a_damaged_file_are_refused(tmp_path):
    path = tmp_path / "h.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.json", '{"format_version": 99}')
    with pytest.raises(FormatError, match="version 99"):
        AnalysisHistograms.load(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(FormatError, match=r"h\.zip: damaged"):
        AnalysisHistograms.load(path)


def test_the_root_file_has_every_nominal_yield(channel):
    with uproot.open(io.BytesIO(to_root({"boosted": channel}))) as file:
        names = file.keys(filter_classname="TH*", cycle=False)
        parts = [file[name].values()[0].sum() for name in names if "/direct/" in name]
        assert file["boosted/observed"].values().sum() == channel.observed("candidates").sum()
    assert sum(parts) == pytest.approx(7503)


def test_histograms_of_release_0_1_0_open_whole():
    loaded = AnalysisHistograms.load(RELEASE / "histograms.zip")
    with zipfile.ZipFile(RELEASE / "histograms.zip") as archive:
        header = json.loads(archive.read("header.json"))
        assert list(loaded.channels) == list(header["channels"]) == ["boosted", "resolved"]
        for name, stored in header["channels"].items():
            assert list(loaded.channels[name]) == stored["histograms"]
            for key in stored["histograms"]:
                plain = hist.Hist(uhi.io.zip.read(archive, f"{name}/{key}"))
                assert_equal(loaded.channels[name][key], plain)
    assert (loaded.provenance, loaded.caveats) == (header["provenance"], header["caveats"])


def assert_contains(found, stored):
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_contains(found[key], value)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_contains(*pair)
    else:
        assert found == stored


@pytest.mark.parametrize("name", ["results.json", "paper_results.json"])
def test_results_of_release_0_1_0_open_whole(name):
    results = Results.load(RELEASE / name)
    assert_contains(results.model_dump(mode="json"), json.loads((RELEASE / name).read_text()))
    assert "boosted" in str(results).lower()


def test_a_compressed_histogram_is_freed():
    histogram = hist.Hist.new.StrCat(["a"], name="truth", growth=True).Reg(9, 0, 1).Weight()
    histogram.fill("a", [0.5], weight=2.0)
    expected, bins = histogram.copy(), weakref.ref(histogram._hist)
    entries = Entries({"one": histogram})
    del histogram
    entries.compress("one")
    assert bins() is None
    assert entries["one"] == expected
