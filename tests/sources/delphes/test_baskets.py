"""Our unpacking of baskets against uproot's."""

import shutil

import awkward as ak
import numpy as np
import pytest
import uproot

from vcb_coffea.errors import BadFileError
from vcb_coffea.resources import bundled
from vcb_coffea.sources import delphes
from vcb_coffea.sources.delphes.tree import TreeLeaves

LEAF = "ParticleFlowCandidate.PT"


@pytest.mark.parametrize("scheme", ["", "file://"], ids=["path", "URL"])
@pytest.mark.parametrize(
    "compression", [uproot.ZLIB(1), uproot.LZ4(1), uproot.LZMA(1), uproot.ZSTD(1), None], ids=repr
)
def test_every_compression_gives_the_stored_lists(tmp_path, compression, scheme):
    rng, path = np.random.default_rng(0), str(tmp_path / "lists.root")
    counts = rng.integers(0, 200, 60)
    stored = ak.unflatten(rng.integers(0, 9, counts.sum()).astype(np.float32), counts)
    with uproot.recreate(path, compression=compression) as file:
        tree = file.mktree("tree", {"x": "var * float32"})
        for start in range(0, 60, 7):
            tree.extend({"x": stored[start : start + 7]})
    with uproot.open(path) as file:
        leaves = TreeLeaves(scheme + path, {"x": file["tree/x"]}, 10, 53)
        whole, sparse = leaves.read("x"), leaves.read("x", np.array([1, 30]))
    assert ak.unflatten(whole.flat(), whole.counts).tolist() == stored[10:53].tolist()
    for event in (1, 30):
        found = sparse.values[sparse.starts[event] :][: sparse.counts[event]]
        assert found.tolist() == stored[10 + event].tolist()


@pytest.mark.parametrize("damage", ["a flipped byte", "cut short once open"])
def test_a_damaged_basket_is_a_bad_file(tmp_path, damage):
    path = shutil.copy(bundled("demo") / "delphes/ttbar-resolved.root", tmp_path)
    with uproot.open(path) as file:
        branch = file["Delphes"][LEAF]
        middle = int(branch.member("fBasketSeek")[0] + branch.member("fBasketBytes")[0] // 2)
    for leaves in delphes.open_blocks(path):
        with open(path, "r+b") as stream:
            stream.seek(middle)
            byte = stream.read(1)[0]
            stream.seek(middle)
            if damage == "a flipped byte":
                stream.write(bytes([byte ^ 1]))
            else:
                stream.truncate()
        with pytest.raises(BadFileError, match="truncated or not a ROOT file"):
            leaves.read(LEAF)
