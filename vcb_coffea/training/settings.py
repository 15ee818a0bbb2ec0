"""The choice of a network and of how it is optimised. Reading these imports no torch."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from vcb_coffea.config.base import Section

Width = Annotated[int, Field(ge=1, le=4096)]
Widths = Annotated[tuple[Width, ...], Field(min_length=1, max_length=8)]
Fraction = Annotated[float, Field(ge=0, lt=1)]


class Transformer(Section):
    """weaver's Particle Transformer. The defaults are the standard size."""

    kind: Literal["transformer"] = "transformer"
    blocks: Literal["part", "upart"] = "part"
    """`part` has LayerNorm and GELU; `upart` has RMSNorm and SwiGLU."""
    embed_dims: Widths = (128, 512, 128)
    """Layers of the particle embedding. The last is the width of the network."""
    pair_embed_dims: Widths | None = (64, 64, 64)
    """Layers of the pair embedding, or null for none."""
    num_heads: int = Field(default=8, ge=1, le=64)
    num_layers: int = Field(default=8, ge=1, le=64)
    num_cls_layers: int = Field(default=2, ge=0, le=8)
    """Class-attention layers. With none, the particles are averaged."""
    fc_dims: tuple[Width, ...] = Field(default=(), max_length=8)
    """Hidden layers before the output."""
    dropout: Fraction = 0.1
    """Dropout in `part` blocks, or the chance of skipping an `upart` block."""
    track_significance: bool = False
    """Add impact-parameter significances, computed from the 17 jet inputs."""

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.embed_dims[-1] % self.num_heads:
            raise ValueError("num_heads must divide the last of embed_dims")
        return self


class DeepSet(Section):
    """ρ(Σ φ(x)) over any number of particles, in any order."""

    kind: Literal["deepset"] = "deepset"
    phi_dims: Widths = (64, 64)
    """Layers of φ, applied to each particle."""
    rho_dims: Widths = (64, 64)
    """Hidden layers of ρ, applied to the sum."""
    track_significance: bool = False
    """Add impact-parameter significances, computed from the 17 jet inputs."""


class VertexNet(Section):
    """Attention among a jet's most displaced tracks, guided by their two-track vertices."""

    kind: Literal["vertex"] = "vertex"
    tracks: int = Field(default=8, ge=2, le=64)
    """How many tracks attend to each other. All constituents enter the jet's summary."""
    width: Width = 48
    pair_width: Width = 16
    num_heads: int = Field(default=4, ge=1, le=64)
    num_layers: int = Field(default=2, ge=1, le=64)
    dropout: Fraction = 0.0

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.num_heads:
            raise ValueError("num_heads must divide width")
        return self


def _tidy_kind(data: Any) -> Any:
    """The choice is made before a section tidies its keys, so tidy this one here."""
    if not isinstance(data, dict):
        return data
    kinds = {key for key in data if str(key).strip().casefold() == "kind"}
    if len(kinds) != 1:
        return data
    tidy = dict(data)
    tidy["kind"] = str(tidy.pop(kinds.pop())).strip().casefold()
    return tidy


Architecture = Annotated[
    Transformer | DeepSet | VertexNet, Field(discriminator="kind"), BeforeValidator(_tidy_kind)
]


class Optimisation(Section):
    """The rate warms up, stays flat, and decays to 1% over the end of the training."""

    optimiser: Literal["adamw", "ranger", "muon"] = "adamw"
    """`muon` trains the hidden matrices with Muon and the rest with AdamW."""
    learning_rate: float = Field(default=1e-3, gt=0, le=1)
    weight_decay: float = Field(default=0.01, ge=0, le=10)
    decay_fraction: float = Field(default=0.3, gt=0, le=1)
    """The share of the training over which the rate decays."""
    batch_size: int = Field(default=512, ge=2, le=65536)
    epochs: int = Field(default=20, ge=1, le=10_000)
    examples_per_epoch: int | None = Field(default=None, ge=1, le=10**10)
    """By default an epoch is one pass over the examples. For a jet tagger it is never more."""
    seed: int = Field(default=1, ge=0, lt=2**32)


class Adversary(Section):
    """Adversarial training against mismodelled impact parameters."""

    epsilon: float = Field(default=0.3, gt=0, le=10)
    """Root mean square of a jet's shifts, in units of each track's own error."""
    weight: float = Field(default=1.0, gt=0, le=100)
    """Weight of the divergence between the shifted and the nominal prediction."""
