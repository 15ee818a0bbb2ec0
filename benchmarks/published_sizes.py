"""Sophon and SophonAK4 at their published sizes, with random weights. Needs the train extra."""

import io
import logging
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

from vcb_coffea.tagging.cards import Kind, Model, resolve_model
from vcb_coffea.tagging.inputs import INPUT_NAMES

_SIZES = {
    "large_r": {"width": 128, "pair_width": 64, "layers": 8, "classes": 188},
    "small_r": {"width": 64, "pair_width": 32, "layers": 6, "classes": 23},
}


def export(width: int, pair_width: int, layers: int, classes: int) -> bytes:
    """As weaver exports a Particle Transformer."""
    import torch
    from weaver.nn.model.ParticleTransformer import ParticleTransformer

    logging.getLogger("weaver").setLevel(logging.ERROR)
    torch.manual_seed(1)
    network = ParticleTransformer(
        input_dim=17,
        num_classes=classes,
        embed_dims=(width, 4 * width, width),
        pair_embed_dims=[pair_width] * 3,
        num_layers=layers,
        fc_params=[(4 * width, 0.1)],
        for_inference=True,
    ).eval()
    with torch.no_grad():
        # No scale stays at one and no bias at zero, or an optimiser could drop them.
        for parameter in network.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    example = torch.randn(2, 17, 9), torch.rand(2, 4, 9), torch.ones(2, 1, 9)
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            example,
            stream,
            dynamo=False,
            opset_version=14,
            input_names=list(INPUT_NAMES),
            output_names=["softmax"],
            dynamic_axes={name: {0: "N", 2: "L"} for name in INPUT_NAMES} | {"softmax": {0: "N"}},
        )
    return stream.getvalue()


def published_size_model(kind: Kind, folder: Path) -> Model:
    """Exported into `folder`, unless it is there already."""
    path = folder / f"random_{kind}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(export(**_SIZES[kind]))
    return resolve_model(path, kind)


def tagger(spec: str | None, kind: Kind) -> Model:
    """The one that a user names, or else one of the published size."""
    with TemporaryDirectory() as folder:
        return resolve_model(spec, kind) if spec else published_size_model(kind, Path(folder))
