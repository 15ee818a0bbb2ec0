import shutil
from dataclasses import replace
from itertools import pairwise

import awkward as ak
import numpy as np
import pytest
import uproot
from coffea import processor
from coffea.nanoevents import DelphesSchema
from tagging_helpers import (
    TTBAR,
    assert_same_events,
    nano_events,
    pooling_job,
    pooling_tagger,
    tag_file,
)

from vcb_coffea.config.selection import Selection
from vcb_coffea.errors import BadFileError, InputError, ModelError
from vcb_coffea.events.selection import select_events
from vcb_coffea.events.totals import Totals
from vcb_coffea.sources import delphes
from vcb_coffea.sources.base import Chunk
from vcb_coffea.sources.delphes import tree


@pytest.fixture(scope="module")
def whole():
    return tag_file(TTBAR, pooling_job())


def test_chunks_add_up_to_the_whole_file(whole):
    file_id = int(whole.events.file_id[0])
    parts = [
        delphes.tag_chunk(Chunk(TTBAR, start, stop, file_id), pooling_job())
        for start, stop in pairwise([0, 1, 1, 2, 37, 100])
    ]
    assert_same_events(ak.concatenate([part.events for part in parts]), whole.events)
    totals = sum((part.totals for part in parts), Totals())
    np.testing.assert_allclose(totals.table, whole.totals.table, rtol=1e-12)


def test_a_large_chunk_is_read_in_blocks_with_the_same_result(whole, monkeypatch):
    monkeypatch.setattr(tree, "BLOCK_BYTES", 30_000)
    assert len(list(delphes.open_blocks(TTBAR))) > 2
    in_blocks = tag_file(TTBAR, pooling_job())
    assert_same_events(in_blocks.events, whole.events)
    assert in_blocks.totals.sum_weights == pytest.approx(whole.totals.sum_weights)


def test_weights_are_kept_where_no_event_survives(whole):
    strict = Selection.parse({"muon": {"min_pt": 6000}, "electron": {"min_pt": 6000}}, "test")
    nothing = tag_file(TTBAR, replace(pooling_job(), selection=strict))
    assert len(nothing.events) == 0
    assert nothing.totals.sum_weights == whole.totals.sum_weights != 0


def test_jets_fall_in_pt_and_only_window_events_have_a_candidate(whole):
    pt, candidates = whole.events.jets.pt, ak.drop_none(whole.events.w_candidate)
    assert ak.all(pt[:, 1:] <= pt[:, :-1])
    assert len(candidates) == whole.totals.events_at("mass_window") > 0
    assert ak.all((candidates.msd > 60) & (candidates.msd < 110))


class Tagging(processor.ProcessorABC):
    def process(self, events):
        tagged = delphes.tag_events(events, pooling_job())
        return {"events": [tagged.events], "weights": tagged.totals.sum_weights}

    def postprocess(self, accumulator):
        return accumulator


def test_coffea_runner_gives_the_same_events(whole):
    executor = processor.IterativeExecutor(status=False)
    runner = processor.Runner(executor, schema=DelphesSchema, chunksize=50)
    result = runner({"ttbar": [TTBAR]}, processor_instance=Tagging(), treename="Delphes")
    events = ak.concatenate(result["events"])
    assert_same_events(events[np.argsort(events.entry)], whole.events)
    assert result["weights"] == pytest.approx(whole.totals.sum_weights)


@pytest.mark.parametrize(
    ("collection", "lack"),
    [("JetPUPPIAK8", "large_r_jets"), ("PuppiMissingET", "met"), ("Particle", "truth")],
)
def test_a_file_opens_without_what_an_analysis_may_not_need(whole, collection, lack):
    tagged = delphes.tag_events(ak.without_field(nano_events(TTBAR), collection), pooling_job())
    assert lack in tagged.contents.lacks
    assert ("boosted" in tagged.channels) == (lack != "large_r_jets")
    ours, all_resolved = (
        select_events(each.events, Selection(), ["resolved"]) for each in (tagged, whole)
    )
    assert ours.jets.pt.to_list() == all_resolved.jets.pt.to_list() != []


def test_events_that_were_cut_first_are_refused():
    with pytest.raises(InputError, match="before any cut"):
        delphes.tag_events(nano_events(TTBAR)[:10], pooling_job())


@pytest.mark.parametrize(
    ("collection", "leaf", "change", "message"),
    [
        ("ParticleFlowCandidate", "fUniqueID", lambda ids: ids + 1, "constituent is no Particle"),
        ("ParticleFlowCandidate", "D0", lambda d0: d0 * np.nan, "Candidate.D0 is not finite"),
        ("ParticleFlowCandidate", "PT", lambda pt: pt + np.inf, "Candidate.PT is not finite"),
        ("JetPUPPI", "PT", lambda pt: pt * 0 - 999, "JetPUPPI.PT is negative"),
        ("Particle", "Eta", lambda eta: eta * np.nan, "Particle.Eta is not finite"),
        ("Vertex", "Z", lambda z: z * np.nan, "Vertex.Z is not finite"),
        ("Muon", "IsolationVar", lambda value: value * np.nan, "Muon.IsolationVar is not finite"),
        ("ParticleFlowCandidate", "PT", lambda pt: pt * 0, "no usable constituent"),
        ("JetPUPPI", "Eta", lambda eta: eta * np.nan, "JetPUPPI.Eta is not finite"),
        ("Particle", "D1", lambda d1: d1 + 100_000, "lacks the decay"),
    ],
)
def test_contradictory_content_names_the_entry(collection, leaf, change, message):
    events = nano_events(TTBAR)
    events[collection, leaf] = change(events[collection, leaf])
    with pytest.raises(InputError, match=rf"entry \d+: .*{message}"):
        delphes.tag_events(events, pooling_job())


def test_one_bad_value_names_the_file_the_entry_and_the_branch():
    events = nano_events(TTBAR)
    factor = np.where(np.arange(len(events)) == 41, np.nan, 1)
    events["JetPUPPI", "Mass"] = events.JetPUPPI.Mass * factor
    events.metadata["filename"] = "some.root"
    with pytest.raises(InputError, match=r"^some.root: entry 41: JetPUPPI.Mass is not finite"):
        delphes.tag_events(events, pooling_job())


def damaged_basket(path):
    with uproot.open(TTBAR) as file:
        start = int(file["Delphes"]["ParticleFlowCandidate.PT"].member("fBasketSeek")[0])
    with path.open("r+b") as stream:
        stream.seek(start + 50)
        stream.write(bytes(200))


def without_tree(path):
    with uproot.recreate(path) as file:
        file["note"] = "no tree"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
        lambda path: path.write_bytes(b""),
        damaged_basket,
        without_tree,
    ],
    ids=["missing", "truncated", "empty", "damaged", "no tree"],
)
def test_bad_files_are_named(tmp_path, spoil):
    path = tmp_path / "spoilt é.root"
    shutil.copy(TTBAR, path)
    spoil(path)
    with pytest.raises(BadFileError, match="spoilt é"):
        delphes.tag_chunk(Chunk(str(path), 0, 100, 1), pooling_job())


def test_a_file_that_shrank_is_not_read_in_part():
    with pytest.raises(InputError, match="has 100 entries"):
        delphes.tag_chunk(Chunk(TTBAR, 50, 150, 1), pooling_job())


def test_a_failing_model_is_not_a_bad_file():
    job = replace(pooling_job(), sophon_ak4=pooling_tagger(last="Log"))
    with pytest.raises(ModelError, match="not finite"):
        tag_file(TTBAR, job)


def test_taggers_must_be_of_the_right_kind_and_have_the_discriminants():
    job = pooling_job()
    with pytest.raises(ModelError, match="small_r model as sophon_ak4"):
        tag_file(TTBAR, replace(job, sophon=job.sophon_ak4, sophon_ak4=job.sophon))
    bare = replace(job.sophon, card=job.sophon.card.model_copy(update={"discriminants": {}}))
    with pytest.raises(ModelError, match="no discriminant d_bc"):
        tag_file(TTBAR, replace(job, sophon=bare))
