"""How CMS NanoAOD is read."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from vcb_coffea.config.base import Section


def _as_list(names: Any) -> Any:
    return [names] if isinstance(names, str) else names


Branches = Annotated[
    tuple[Annotated[str, Field(pattern=r"^FatJet_\w+$")], ...],
    Field(max_length=64),
    BeforeValidator(_as_list),
]


class NanoAODSettings(Section):
    """The branches that NanoAOD leaves to choose."""

    muon_id: str | None = Field(default=None, pattern=r"^Muon_\w+$")
    """A flag that muons must have, such as `Muon_tightId`. The paper asks for none."""
    electron_id: str | None = Field(default=None, pattern=r"^Electron_\w+$")
    """A flag that electrons must have, such as `Electron_mvaNoIso_WP90`."""
    bc_scores: Branches = ()
    """Custom branches that add up to a large-R jet's bc score. The boosted channel needs them."""
    background_scores: Branches = (
        "FatJet_globalParT3_Xcs",
        "FatJet_globalParT3_TopbWq",
        "FatJet_globalParT3_TopbWqq",
        "FatJet_globalParT3_QCD",
    )
    """With `bc_scores`, these add up to the denominator of D_bc."""

    @model_validator(mode="after")
    def _ratio_is_sound(self) -> Self:
        names = self.bc_scores + self.background_scores
        if len(set(names)) < len(names):
            raise ValueError("a branch is listed twice in bc_scores and background_scores")
        if not self.background_scores:
            raise ValueError("background_scores needs a branch")
        return self
