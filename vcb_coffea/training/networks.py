"""Networks over sets of particles, built from an architecture's settings."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from weaver.nn.model.ParticleTransformer import ParticleTransformer

from vcb_coffea.errors import ConfigError
from vcb_coffea.training import tracks
from vcb_coffea.training.settings import Architecture, DeepSet, Transformer, VertexNet
from vcb_coffea.training.vertex_net import VertexNetwork

_TYPICAL_PARTICLES = 10


def _layers(widths: Sequence[int]) -> nn.Module:
    steps = [(nn.Linear(before, after), nn.ReLU()) for before, after in pairwise(widths)]
    return nn.Sequential(*(layer for step in steps for layer in step))


class _DeepSet(nn.Module):
    def __init__(self, size: DeepSet, n_features: int, n_outputs: int) -> None:
        super().__init__()
        self.phi = _layers((n_features, *size.phi_dims))
        self.rho = _layers((size.phi_dims[-1], *size.rho_dims))
        self.output = nn.Linear(size.rho_dims[-1], n_outputs)

    def forward(self, features: Tensor, vectors: Tensor, mask: Tensor) -> Tensor:
        summed = (mask @ self.phi(features.transpose(1, 2)))[:, 0]
        return self.output(self.rho(summed / _TYPICAL_PARTICLES))


def _transformer(size: Transformer, n_features: int, n_outputs: int, for_export: bool) -> nn.Module:
    upart = size.blocks == "upart"
    rates = ["drop_path_rate"] if upart else ["dropout", "attn_dropout", "activation_dropout"]
    network = ParticleTransformer(
        input_dim=n_features,
        num_classes=n_outputs,
        embed_dims=size.embed_dims,
        pair_embed_dims=size.pair_embed_dims,
        num_heads=size.num_heads,
        num_layers=size.num_layers,
        num_cls_layers=size.num_cls_layers,
        fc_params=[(width, size.dropout) for width in size.fc_dims],
        block_params=dict.fromkeys(rates, size.dropout),
        cls_block_params={"drop_path_rate": size.dropout} if upart else None,
        version=3 if upart else 1,
        trim=False,  # batches arrive grouped by length
        for_inference=for_export,
    )
    # Keep the exportable layers that the flag chose, but not the softmax that it would add.
    network.for_inference = False
    return network


class Network(nn.Module):
    """Maps features (N, F, L), vectors (N, 4, L) and a mask (N, 1, L) to logits (N, outputs)."""

    def __init__(
        self, architecture: Architecture, n_features: int, n_outputs: int, for_export: bool = False
    ) -> None:
        super().__init__()
        self.architecture, self.n_features, self.n_outputs = architecture, n_features, n_outputs
        vertex = isinstance(architecture, VertexNet)
        self.adds_significances = (
            not isinstance(architecture, VertexNet) and architecture.track_significance
        )
        if (vertex or self.adds_significances) and n_features != tracks.JET_FEATURES:
            raise ConfigError("this architecture needs the 17 inputs of a jet's constituents")
        n_inputs = n_features + tracks.SIGNIFICANCES * self.adds_significances
        # weaver's training wrappers use the same name, so their state dicts load unchanged.
        self.mod: nn.Module
        if isinstance(architecture, Transformer):
            self.mod = _transformer(architecture, n_inputs, n_outputs, for_export)
        elif isinstance(architecture, DeepSet):
            self.mod = _DeepSet(architecture, n_inputs, n_outputs)
        else:
            self.mod = VertexNetwork(architecture, n_outputs)

    def forward(self, features: Tensor, vectors: Tensor, mask: Tensor) -> Tensor:
        if self.adds_significances:
            features = tracks.with_significances(features, vectors, mask)
        return self.mod(features, vectors, mask)


def build_network(
    architecture: Architecture, n_features: int, n_outputs: int, seed: int = 1
) -> Network:
    """A network with seeded random weights."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return Network(architecture, n_features, n_outputs)
