"""Shared by the tests of tagging, Delphes reading and serving."""

import uproot

from vcb_coffea.config.selection import Selection
from vcb_coffea.sources import delphes
from vcb_coffea.sources.base import Chunk, TagJob, file_id
from vcb_coffea.tagging.cards import resolve_model
from vcb_coffea.tagging.inference import Backend


def probe_job(shared, backend=None):
    return TagJob(
        Selection(),
        backend or Backend(),
        sophon=resolve_model(shared / "probe_models/sophon.onnx", "large_r"),
        sophon_ak4=resolve_model(shared / "probe_models/sophon_ak4.onnx", "small_r"),
    )


def tag_file(path, job):
    with uproot.open(path) as file:
        chunk = Chunk(str(path), 0, file["Delphes"].num_entries, file_id(file.file.uuid))
    return delphes.tag_chunk(chunk, job)
