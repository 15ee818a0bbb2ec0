"""The `samples:` section of the analysis file."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from vcb_coffea.config.base import Section

Name = Annotated[str, Field(min_length=1, max_length=200)]


def one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Globs = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], BeforeValidator(one_or_many)]


class Slice(Section):
    files: Annotated[Globs, Field(min_length=1)]
    """Paths, URLs or globs: Delphes, the authors' ntuples, NanoAOD or tagged events."""
    cross_section: PositiveFloat | None = None
    """In pb, times branching fractions, and after any filter applied when the files were made."""


class Sample(Section):
    role: Literal["background", "signal", "data"] = "background"
    """W → bc events of a `background` sample count as signal, unless a `signal` one replaces
    them. A `data` sample is counted as it is, with no weights and no use of truth."""
    replaces: Name | None = None
    """For a signal sample: the background sample of the same process."""
    files: Globs = ()
    """Paths, URLs or globs: Delphes, the authors' ntuples, NanoAOD or tagged events."""
    cross_section: PositiveFloat | None = None
    """In pb, times branching fractions, and after any filter applied when the files were made."""
    slices: dict[Name, Slice] = Field(default_factory=dict)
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
        for name, part in self.parts.items():
            where = f"slice '{name}': " if name else ""
            if self.role == "data" and part.cross_section is not None:
                raise ValueError(f"{where}data has no cross_section; set fit.observed.luminosity")
            if self.role != "data" and part.cross_section is None:
                raise ValueError(f"{where}cross_section (in pb) is missing")
        if self.role == "signal" and self.replaces is None:
            raise ValueError(
                "a signal sample needs `replaces`, the inclusive sample of the same process, "
                "or W → bc events would count twice"
            )
        if self.role != "signal" and self.replaces is not None:
            raise ValueError("only a sample with `role: signal` replaces another")
        return self


def dataset_name(sample: str, part: str) -> str:
    """What coffea calls a dataset: one slice, or a sample that has none."""
    return f"{sample}/{part}" if part else sample
