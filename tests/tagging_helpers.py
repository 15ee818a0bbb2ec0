"""Shared by the tests of tagging, Delphes reading and serving."""

from functools import cache
from pathlib import Path

import awkward as ak
import numpy as np
import onnx
import uproot
from onnx import TensorProto, helper, numpy_helper

from vcb_coffea.config.selection import Selection
from vcb_coffea.sources import delphes, detect
from vcb_coffea.sources.base import TagJob
from vcb_coffea.tagging.cards import Model, ModelCard, published_card, resolve_model
from vcb_coffea.tagging.inference import Backend
from vcb_coffea.tagging.inputs import INPUT_NAMES

TTBAR = str(Path(__file__).parent / "data" / "ttbar.root")


def probe_job(shared, backend=None):
    return TagJob(
        Selection(),
        backend or Backend(),
        sophon=resolve_model(shared / "probe_models/sophon.onnx", "large_r"),
        sophon_ak4=resolve_model(shared / "probe_models/sophon_ak4.onnx", "small_r"),
    )


def pooling_onnx(width, *, seed=0, batch="N", length="L", last="Softmax", masked=True, features=17):
    """The smallest network that responds to every feature: a softmax of their mixed sums."""
    weights = np.random.default_rng(seed).normal(0, 0.02, (features, width)).astype(np.float32)
    nodes = [
        helper.make_node("Add", ["pf_features", "one"], ["shifted"]),
        helper.make_node("Mul", ["shifted", "pf_mask" if masked else "one"], ["real"]),
        helper.make_node("ReduceSum", ["real", "axis"], ["summed"], keepdims=0),
        helper.make_node("MatMul", ["summed", "weights"], ["logits"]),
        helper.make_node(last, ["logits"], ["softmax"]),
    ]
    constants = {"weights": weights, "axis": np.array([2]), "one": np.float32(1)}
    graph = helper.make_graph(
        nodes,
        "pooling",
        [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [batch, channels, length])
            for name, channels in zip(INPUT_NAMES, (features, 4, 1), strict=True)
        ],
        [helper.make_tensor_value_info("softmax", TensorProto.FLOAT, [batch, width])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return model.SerializeToString()


def save_with_external_data(content, path, **options):
    """As the ONNX library does it, with every weight in weights.bin."""
    path.parent.mkdir(exist_ok=True)
    options |= {"location": "weights.bin", "size_threshold": 0, "convert_attribute": True}
    onnx.save(onnx.load_from_string(content), path, save_as_external_data=True, **options)
    return path


def pooling_tagger(kind="small_r", *, name=None, width=None, **options):
    card = published_card(kind)
    card = card.model_copy(update={"name": name or f"pooling_{kind}", "hub": None})
    return Model(card, pooling_onnx(width or len(card.classes), **options))


def pooling_job(backend=None):
    taggers = {"sophon": pooling_tagger("large_r"), "sophon_ak4": pooling_tagger("small_r")}
    return TagJob(Selection(), backend or Backend(), **taggers)


def tag_file(path, job):
    file = detect.probe(str(path))
    (chunk,) = file.chunks(0, file.entries)
    return delphes.tag_chunk(chunk, job)


def assert_same_events(ours, theirs):
    """Scores may differ in their last bits, as ONNX Runtime rounds by position in a batch."""
    assert ours.type == theirs.type
    assert ak.almost_equal(ours, theirs, rtol=0, atol=1e-6)


def nano_events(path):
    """A whole file as coffea's Runner would pass it."""
    from coffea.nanoevents import DelphesSchema, NanoEventsFactory

    file = uproot.open(path)
    entries = file["Delphes"].num_entries
    metadata = {"fileuuid": str(file.file.uuid), "entrystart": 0, "entrystop": entries}
    options = {"schemaclass": DelphesSchema, "metadata": metadata, "mode": "virtual"}
    return NanoEventsFactory.from_root(file, treepath="Delphes", **options).events()


@cache
def real_jets(collection=delphes.SMALL_R):
    for leaves in delphes.open_blocks(TTBAR):
        (particles,) = delphes.jet_particles(leaves, delphes.read_objects(leaves, collection))
    return particles


_TINY = {"embed_dims": [16, 16], "pair_embed_dims": [8], "num_heads": 4, "num_layers": 2}
ARCHITECTURES = {
    "transformer": ("small_r", {"kind": "transformer", **_TINY}),
    "upart": ("small_r", {"kind": "transformer", "blocks": "upart", **_TINY}),
    "glopart": ("large_r", {"kind": "transformer", **_TINY, "fc_dims": [16]}),
    "deepset": ("small_r", {"kind": "deepset"}),
    "vertex": ("small_r", {"kind": "vertex", "width": 8, "num_layers": 1}),
}


@cache
def exported_network(name):
    """One of the training's architectures, in which no weight has its neutral first value."""
    import torch
    from pydantic import TypeAdapter

    from vcb_coffea.training.export import export_onnx
    from vcb_coffea.training.networks import build_network
    from vcb_coffea.training.settings import Architecture

    kind, settings = ARCHITECTURES[name]
    regression = ("pt_ratio", "pt_low", "pt_high") if name == "upart" else ()
    card = ModelCard(name=name, kind=kind, classes=("b", "c", "light"), regression=regression)
    architecture = TypeAdapter(Architecture).validate_python(settings)
    network = build_network(architecture, 17, len(card.outputs)).eval()
    noise = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.1 * torch.randn(parameter.shape, generator=noise)
    return Model(card, export_onnx(network, real_jets().take(np.arange(4)), len(regression)))
