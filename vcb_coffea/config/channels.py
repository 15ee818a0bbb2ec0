"""Settings of the channels, their classifiers and the tag regions."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    field_validator,
    model_validator,
)

from vcb_coffea.config.base import DistinctKeys, Section
from vcb_coffea.config.samples import Name

Fraction = Annotated[float, Field(gt=0, lt=1)]
Probability = Annotated[float, Field(ge=0, le=1)]


def _spans_zero_to_one(edges: tuple[float, ...]) -> tuple[float, ...]:
    if edges[0] != 0 or edges[-1] != 1 or any(low >= high for low, high in pairwise(edges)):
        raise ValueError("edges must rise from 0 to 1")
    return edges


Edges = Annotated[
    tuple[float, ...], Field(min_length=2, max_length=101), AfterValidator(_spans_zero_to_one)
]

_NEAR_ONE = (0.92, 0.94, 0.95, 0.96, 0.97, 0.98, 0.99, 0.995, 0.998, 0.999, 1.0)
D_BC_EDGES = (0.0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, *_NEAR_ONE)
SCORE_EDGES = tuple(sorted({*(n / 20 for n in range(19)), 0.88, 0.985, 0.993, 0.997, *_NEAR_ONE}))
_OF_EITHER_KIND = {"kind", "model", "folds", "seed"}
_OF_A_TRANSFORMER_ALONE = {"heads", "layers", "class_layers", "pair_width", "mass_features"}


class AssignmentSettings(Section):
    """The network that assigns jets to quarks."""

    width: int = Field(default=32, ge=4, le=256)
    """Size of each of its two hidden layers."""
    epochs: int = Field(default=4, ge=1, le=1000)
    """Passes over the training events."""
    max_events: int = Field(default=100_000, ge=100, le=5_000_000)
    """About the most events to train on, shared evenly among the samples' slices."""


class ClassifierSettings(Section):
    """An event classifier. The keys from `mass_features` on are the Particle Transformer's, which
    has half the standard width by default."""

    kind: Literal["auto", "assignment", "transformer"] = "auto"
    """A likelihood ratio from assigning jets to quarks, or the paper's Particle Transformer.
    `auto` is the first, unless a sample lacks the truth for it, or a key is set that only a
    transformer can have: `heads`, `layers`, `class_layers`, `pair_width` or `mass_features`."""
    model: str | None = None
    """A folder of trained folds. Without one, it is trained on the analysis's own events."""
    folds: int = Field(default=5, ge=2, le=20)
    """Networks to train. Each event is scored by the one that did not see it."""
    seed: int = Field(default=1, ge=0, le=2**31)
    """Seed of the initial weights and of the order of events."""
    assignment: AssignmentSettings = AssignmentSettings()
    mass_features: bool = False
    """Also tell each object how W-like and top-like its masses with the others are. The paper's
    network learns that from millions of events; with thousands, this helps."""
    width: int = Field(default=64, ge=4, le=1024)
    """Size of an object's embedding; a multiple of `heads`."""
    pair_width: int = Field(default=32, ge=1, le=512)
    """Size of the layers that embed the features of a pair of objects."""
    heads: int = Field(default=8, ge=1, le=64)
    """Attention heads."""
    layers: int = Field(default=8, ge=1, le=48)
    """Attention blocks among the objects."""
    class_layers: int = Field(default=2, ge=1, le=8)
    """Attention blocks that gather the objects into the class token."""
    dropout: float = Field(default=0.1, ge=0, lt=1)
    """Dropout in the attention blocks."""
    optimiser: Literal["ranger", "adamw", "muon"] = "ranger"
    """`ranger` is the paper's. `muon` needs fewer steps."""
    epochs: int = Field(default=20, ge=1, le=10_000)
    """Passes over the training events."""
    epoch_size: int = Field(default=500_000, ge=16)
    """Most events in one pass."""
    batch_size: int = Field(default=512, ge=4, le=65_536)
    """Events in one step."""
    learning_rate: PositiveFloat = 1e-3
    """Peak learning rate."""
    validation_fraction: float = Field(default=0.2, ge=0, le=0.5)
    """Share of the training events that is set aside to choose the best epoch."""
    max_events: int = Field(default=2_000_000, ge=100, le=50_000_000)
    """About the most events to train on, shared evenly among the samples' slices."""

    @field_validator("kind", mode="before")
    @classmethod
    def _left_open(cls, kind: Any) -> Any:
        return "auto" if kind is None else kind

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self


class ChannelSettings(Section):
    max_jets: int = Field(default=6, ge=0, le=20)
    """Most small-R jets that the classifier sees. The assignment network takes up to 7."""
    score_edges: Edges = SCORE_EDGES
    """The classifier thresholds that the fits choose among."""
    samplings: int = Field(default=0, ge=0, le=256)
    """With a transformer or a classifier of your own: how many sets of tags efficiency weighting
    draws for each event. With 0, small-R jets keep their own."""
    classifier: ClassifierSettings = ClassifierSettings()
    parameters: Annotated[dict[str, JsonValue], DistinctKeys] = Field(default_factory=dict)
    """Any values for your processor, which reads them as `self.settings.parameters["name"]`."""

    @property
    def wanted_kind(self) -> str | None:
        """The kind of classifier that these settings ask for, by name or through its keys."""
        return min(self._kinds_named(), default=None)

    @property
    def unclear_key(self) -> str | None:
        """One such as `epochs`, if nothing else says that a transformer is wanted."""
        keys = self._changed_keys()
        if self.classifier.kind != "auto" or keys & {"assignment", *_OF_A_TRANSFORMER_ALONE}:
            return None
        draws = {"samplings"}.intersection(self.model_dump(exclude_defaults=True))
        return min(keys | draws, default=None)

    def _changed_keys(self) -> set[str]:
        return set(self.classifier.model_dump(exclude_defaults=True)) - _OF_EITHER_KIND

    def _kinds_named(self) -> set[str]:
        kinds = {key if key == "assignment" else "transformer" for key in self._changed_keys()}
        return (kinds | {self.classifier.kind}) - {"auto"}

    @model_validator(mode="wrap")
    @classmethod
    def _with_stored_kind(cls, data: Any, validate: Callable[[Any], Self]) -> Self:
        """Release 0.2.0 wrote every key to analysis.resolved.yml, and left `kind` to them."""
        settings = validate(data)
        if settings.unclear_key and isinstance(data, dict):
            stored = data.get("classifier")
            is_whole = isinstance(stored, dict) and stored.keys() >= _OF_A_TRANSFORMER_ALONE
            if is_whole and data["classifier"].get("kind", "auto") is None:
                named = settings.classifier.model_copy(update={"kind": "transformer"})
                return settings.model_copy(update={"classifier": named})
        return settings

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if len(self._kinds_named()) > 1:
            raise ValueError("it has settings of both the assignment network and the transformer")
        return self

    def with_own(self, own: Mapping[str, Any], origin: str) -> Self:
        """These settings, with a channel's own in their place."""
        tree = self.model_dump()
        if classifier := own.get("classifier"):
            # A trained network would hide the channel's keys, and another kind's would clash.
            asked = _AnyChannel(classifier=classifier).wanted_kind
            is_alike = asked in (None, self.wanted_kind)
            shared = self.classifier.model_dump(
                include=None if is_alike else {"folds", "seed"}, exclude={"model"}
            )
            sizes = shared.get("assignment", {}) | classifier.get("assignment", {})
            own = {**own, "classifier": shared | classifier | {"assignment": sizes}}
        parameters = self.parameters | own.get("parameters", {})
        return self.parse({**tree, **own, "parameters": parameters}, origin)


class Boosted(ChannelSettings):
    max_jets: int = Field(default=5, ge=0, le=20)
    """Most small-R jets that the classifier sees. The assignment network takes up to 7."""
    min_jet_dr: NonNegativeFloat = 0.8
    """The channel uses small-R jets further than this ΔR from the W candidate."""
    d_bc_edges: Edges = D_BC_EDGES
    """The D_bc thresholds that the fits choose among. A pinned threshold is added to them."""


class Resolved(ChannelSettings):
    min_tags: int = Field(default=3, ge=0, le=10)
    """Fewest jets in B1, B2, C1 or C2, in the paper's count."""
    samplings: int = Field(default=16, ge=0, le=256)
    """With a transformer or a classifier of your own: how many sets of tags efficiency weighting
    draws for each event. With 0, small-R jets keep their own."""


class _AnyChannel(Boosted, Resolved):
    """Which of the two a channel starts from is known only once its processor is read."""


def _keys_as_set(own: Any) -> Any:
    return _AnyChannel.model_validate(own).model_dump(mode="json", exclude_unset=True)


OwnSettings = Annotated[dict[str, Any], BeforeValidator(_keys_as_set)]


class RegionThresholds(Section):
    b1: Probability
    """B1 is prob_b at or above this."""
    b2: Probability
    """B2 is the remaining jets with prob_b at or above this."""
    c1: Probability
    """C1 is the remaining jets with prob_c at or above this."""
    c2: Probability
    """C2 is the remaining jets with prob_c at or above this. The rest is N."""

    @model_validator(mode="after")
    def _are_ordered(self) -> Self:
        if self.b1 < self.b2 or self.c1 < self.c2:
            raise ValueError("b1 and c1 are the tighter thresholds: b1 ≥ b2 and c1 ≥ c2")
        return self


class RegionEfficiencies(Section):
    b1: Fraction = 0.60
    """Share of b jets in B1."""
    b2: Fraction = 0.10
    """Share of b jets in B2."""
    c1: Fraction = 0.25
    """Share of c jets in C1."""
    c2: Fraction = 0.25
    """Share of c jets in C2."""

    @model_validator(mode="after")
    def _leave_a_rest(self) -> Self:
        if self.b1 + self.b2 >= 1 or self.c1 + self.c2 >= 1:
            raise ValueError("b1 + b2 and c1 + c2 must each be below 1")
        return self


class TagRegionSettings(Section):
    sample: Name = "ttbar"
    """The sample on whose jets the thresholds are derived."""
    efficiencies: RegionEfficiencies = RegionEfficiencies()
    thresholds: RegionThresholds | None = None
    """Pinned thresholds, in place of derived ones."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.thresholds and self.efficiencies != RegionEfficiencies():
            raise ValueError("give efficiencies or thresholds, not both")
        return self
