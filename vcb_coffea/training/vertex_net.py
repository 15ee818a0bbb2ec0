"""A small flavour tagger for small samples and CPUs."""

import torch
from torch import Tensor, nn

from vcb_coffea.training import vertex_inputs as inputs
from vcb_coffea.training.settings import VertexNet
from vcb_coffea.training.tracks import geometry


def _two_layers(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


class _TrackBlock(nn.Module):
    """Attention in which a track gathers other tracks and the vertices that it shares with them."""

    def __init__(self, size: VertexNet) -> None:
        super().__init__()
        self.heads, self.head_width = size.num_heads, size.width // size.num_heads
        self.before_attention = nn.LayerNorm(size.width)
        self.project = nn.Linear(size.width, 3 * size.width)
        self.mix = nn.Linear(size.width + size.num_heads * size.pair_width, size.width)
        self.before_layers = nn.LayerNorm(size.width)
        self.layers = _two_layers(size.width, 2 * size.width, size.width)
        self.dropout = nn.Dropout(size.dropout)

    def forward(self, tracks: Tensor, pairs: Tensor, bias: Tensor) -> Tensor:
        projected = self.project(self.before_attention(tracks))
        split = projected.reshape(-1, tracks.shape[1], 3, self.heads, self.head_width)
        query, key, value = split.permute(2, 0, 3, 1, 4).unbind(0)
        logits = query @ key.transpose(2, 3) * self.head_width**-0.5
        # On a CPU, a softmax over a short last axis is slow, so the keys go first for it.
        attention = (logits + bias).permute(0, 3, 1, 2).softmax(1).permute(0, 2, 3, 1)
        from_tracks = (attention @ value).transpose(1, 2).flatten(2)
        from_pairs = (attention.transpose(1, 2) @ pairs).flatten(2)
        tracks = tracks + self.dropout(self.mix(torch.cat([from_tracks, from_pairs], dim=2)))
        return tracks + self.dropout(self.layers(self.before_layers(tracks)))


class VertexNetwork(nn.Module):
    def __init__(self, size: VertexNet, n_outputs: int) -> None:
        super().__init__()
        width = size.width
        self.n_tracks, self.heads = size.tracks, size.num_heads
        self.constituents = _two_layers(inputs.CONSTITUENT_INPUTS, width, width)
        self.pairs = _two_layers(inputs.PAIR_INPUTS, size.pair_width, size.pair_width)
        self.jet_to_pairs = nn.Linear(inputs.JET_INPUTS, inputs.PAIR_INPUTS, bias=False)
        self.pair_biases = nn.Linear(size.pair_width, size.num_layers * size.num_heads, bias=False)
        self.pairs_to_tracks = nn.Linear(size.pair_width, width)
        self.context = nn.Linear(2 * width + inputs.JET_INPUTS, width)
        self.blocks = nn.ModuleList(_TrackBlock(size) for _ in range(size.num_layers))
        self.after_blocks = nn.LayerNorm(width)
        self.summary = nn.Sequential(
            nn.Linear(4 * width + inputs.JET_INPUTS, 2 * width),
            nn.ReLU(inplace=True),
            nn.Dropout(size.dropout),
            nn.Linear(2 * width, 2 * width),
            nn.ReLU(inplace=True),
        )
        self.output = nn.Linear(2 * width, n_outputs)

    def forward(self, features: Tensor, vectors: Tensor, mask: Tensor) -> Tensor:
        real = mask[:, 0]
        # Vertex fits need single precision.
        with torch.autocast(features.device.type, enabled=False):
            jet = geometry(features, vectors, mask)
            constituents, whole = inputs.constituent_and_jet_inputs(features, jet, real)
            chosen = inputs.most_displaced(features, jet, self.n_tracks)
            pairs, is_track = inputs.pair_inputs(features, jet, chosen)

        constituents = self.constituents(constituents)
        share = jet.pt / jet.pt.sum(1, keepdim=True).clamp(min=1e-6)
        pooled = torch.stack([real / 20, share], dim=1) @ constituents.relu()
        context = torch.cat([pooled.flatten(1), whole], dim=1)

        pairs = self.pairs(pairs + self.jet_to_pairs(whole)[:, None, None]).relu()
        shared = (pairs * (is_track / 4)[:, None, :, None]).sum(2)
        tracks = inputs.take(constituents, chosen) + self.context(context)[:, None]
        tracks = tracks + self.pairs_to_tracks(shared)
        absent = (is_track[:, None, None, :] - 1) * 1e4
        biases = self.pair_biases(pairs).permute(0, 3, 1, 2) + absent
        for block, bias in zip(self.blocks, biases.split(self.heads, dim=1), strict=True):
            tracks = block(tracks, pairs, bias)

        tracks = self.after_blocks(tracks).relu() * is_track[:, :, None]
        gathered = [context, tracks.sum(1) / 4, tracks.amax(1)]
        return self.output(self.summary(torch.cat(gathered, dim=1)))
