"""Each source's tagged events are those of its version, so kept ones need no tagging again."""

import json
import runpy
from contextlib import chdir

import awkward as ak
import numpy as np
import pytest
from analyses import COMPACT, DATA
from versions import assert_as_pinned, changed, pinned

import vcb_coffea as vcb
from vcb_coffea.events.store import from_parquet, to_parquet
from vcb_coffea.pipeline.inputs.recipe import TagRecipe, recipe_key
from vcb_coffea.pipeline.inputs.tagging_version import TAGGING_VERSIONS
from vcb_coffea.sources.detect import probe, tag_chunk
from vcb_coffea.tagging.inference import Backend

# A tagger's score depends on the CPU, the batch and how its graph is folded, at about 1e-6.
ROUNDING = 1e-4
SIMULATED = DATA / "release_0_2_0/samples/ttbar_cb/pt200-inf/events_000000000.root"


def columns(array, prefix=""):
    for field in array.fields:
        if array[field].fields:
            yield from columns(array[field], f"{prefix}{field}.")
        else:
            yield prefix + field, array[field]


def summary(column):
    """Sums that follow every value and its place. Those of whole numbers must be exact."""
    values = ak.to_numpy(ak.flatten(ak.drop_none(column), axis=None))
    place = np.arange(len(values)) % 97 + 1
    if values.dtype.kind != "f":
        codes = [sum(map(ord, value)) if isinstance(value, str) else value for value in values]
        return len(values) + sum(int(code) * int(n) for code, n in zip(codes, place, strict=True))
    values = values.astype(float)
    return [np.abs(values).sum(), values.sum(), values @ place / 97]


def output_of(*files):
    """With the default cuts, as the tagging stage stores it."""
    recipe, found = TagRecipe.of(None, **COMPACT), {}
    for path in files:
        file = probe(str(path))
        (whole,), written = file.chunks(0, file.entries), recipe.written(file.kind)
        chunk = tag_chunk(recipe.job(file.kind, Backend()), file.kind, whole, written)
        chunk = from_parquet(to_parquet(chunk), path)
        assert len(chunk.events) > 0
        # A file that a test writes has a new identity each time.
        own = {name: summary(c) for name, c in columns(chunk.events) if name != "file_id"}
        own["totals"] = [*chunk.totals.table.ravel().tolist(), chunk.totals.sum_weights]
        own["varied_weights"] = list(chunk.totals.to_json()["varied_weights"].values())
        own["contents"] = json.dumps([chunk.channels, chunk.contents.model_dump(mode="json")])
        found |= {f"{path.stem} {name}": value for name, value in own.items()}
    # If the key moved by itself, as with a new setting, users would tag again to no purpose.
    return found | {"key": recipe_key(written)}


def test_delphes():
    output = output_of(DATA / "truth.root", DATA / "wjets.root", SIMULATED)
    assert_as_pinned("tagging_delphes", TAGGING_VERSIONS["delphes"], output, ROUNDING)


def test_nanoaod(tmp_path):
    with chdir(tmp_path):
        runpy.run_path(DATA / "release_0_2_0/write_nanoaod.py")
    output = output_of(tmp_path / "nano_simulated.root", tmp_path / "nano_data.root")
    assert_as_pinned("tagging_nanoaod", TAGGING_VERSIONS["nanoaod"], output, ROUNDING)


def test_ntuples(shared):
    output = output_of(*sorted(shared.glob("ntuples/ttbar_cb_*.root")))
    assert_as_pinned("tagging_ntuples", TAGGING_VERSIONS["ntuples"], output, ROUNDING)


def test_the_guard_sees_a_planted_fault_and_not_rounding():
    then = pinned("tagging_delphes")["output"]
    name = "truth jets.prob_b"
    for factor, expected in ((1 + 1e-5, []), (1.001, [name])):
        now = then | {name: [value * factor for value in then[name]]}
        assert changed(now, then, ROUNDING) == expected
    assert changed(then | {"truth new": 1}, then, ROUNDING) == ["truth new"]


@pytest.mark.parametrize(("source", "tagged_again"), [("nanoaod", 0), ("delphes", 30)])
def test_only_its_own_sources_version_tags_a_file_again(
    tmp_path, monkeypatch, source, tagged_again
):
    def tag():
        options = vcb.RunOptions(workers=0)
        return vcb.tag_files(DATA / "truth.root", tmp_path, options=options, **COMPACT).new_events

    assert tag() == 30
    monkeypatch.setitem(TAGGING_VERSIONS, source, TAGGING_VERSIONS[source] + 1)
    assert tag() == tagged_again
