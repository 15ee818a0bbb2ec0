"""The `samples:` section of the analysis file."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from vcb_coffea.config.base import DistinctKeys, OneOrMany, Section, Typed


def _is_a_name(name: str) -> str:
    """It becomes a folder in the histograms' files."""
    if not name.isprintable() or not name.strip("./\\"):
        raise ValueError(f"{name!r} cannot be a name: it needs visible characters besides . and /")
    return name


Name = Annotated[str, Field(min_length=1, max_length=200), Typed, AfterValidator(_is_a_name)]
Globs = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], OneOrMany]
Role = Literal["background", "signal", "data", "alternative", "search"]
SumWeights = Literal["runs", "events"]
_REPLACING = ("signal", "alternative")


class Slice(Section):
    files: Annotated[Globs, Field(min_length=1)]
    """Paths, URLs or globs: Delphes, the authors' ntuples, NanoAOD or tagged events."""
    cross_section: PositiveFloat | None = None
    """In pb, times branching fractions, and after any filter applied when the files were made.
    Files from `vcb simulate` record theirs, and a typed one must agree."""
    sum_weights: SumWeights | None = None
    """As for a sample, whose choice is the default."""
    channels: Literal["boosted", "resolved"] | None = None
    """Use the slice for these events alone, because other slices cover the same process for the
    other channel."""


class Sample(Section):
    role: Role = "background"
    """W → bc events of a `background` sample count as signal, unless a `signal` one replaces
    them. A `data` sample is counted as it is, with no weights and no use of truth. An
    `alternative` serves a systematic. A `search` sample is a new process, which enters only the
    fits that name it."""
    replaces: Name | None = None
    """For a signal sample: the background sample of the same process. For an alternative: the
    sample that it is an alternative to."""
    files: Globs = ()
    """Paths, URLs or globs: Delphes, the authors' ntuples, NanoAOD or tagged events."""
    cross_section: PositiveFloat | None = None
    """In pb, times branching fractions, and after any filter applied when the files were made.
    Files from `vcb simulate` record theirs, and a typed one must agree."""
    sum_weights: SumWeights | None = None
    """What the cross section stands for, in NanoAOD whose `Runs` tree disagrees with its events:
    `runs` for all that were generated before a skim, or `events` for those in the files."""
    k_factor: float = Field(default=1.0, ge=0.05, le=20)
    """A factor on the cross section of every slice."""
    slices: Annotated[dict[Name, Slice], DistinctKeys] = Field(default_factory=dict)
    """In place of `files`: parts that do not overlap, each with its own cross section."""

    @property
    def parts(self) -> dict[str, Slice]:
        """The slices, or the whole sample as one slice with an empty name."""
        return self.slices or {"": Slice(files=self.files, cross_section=self.cross_section)}

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.slices and (self.files or self.cross_section):
            raise ValueError("with slices, files and cross_section belong inside each slice")
        if not self.slices and not self.files:
            raise ValueError("give files, or slices")
        scaled = self.k_factor != 1 or any(part.cross_section for part in self.parts.values())
        if self.role == "data" and scaled:
            raise ValueError("data has no cross_section or k_factor; set fit.observed.luminosity")
        chosen = self.sum_weights or any(part.sum_weights for part in self.slices.values())
        if self.role == "data" and chosen:
            raise ValueError("data has no sum_weights")
        if self.role == "signal" and self.replaces is None:
            raise ValueError(
                "a signal sample needs `replaces`, the inclusive sample of the same process, "
                "or W → bc events would count twice"
            )
        if self.role == "alternative" and self.replaces is None:
            raise ValueError("an alternative needs `replaces`, the sample that it stands in for")
        if self.role not in _REPLACING and self.replaces is not None:
            raise ValueError("only a sample with `role: signal` or `alternative` replaces another")
        return self


def dataset_name(sample: str, part: str) -> str:
    """What coffea calls a dataset: one slice, or a sample that has none."""
    return f"{sample}/{part}" if part else sample
