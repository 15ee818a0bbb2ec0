"""How CMS NanoAOD is read."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from vcb_coffea.config.base import Section


def _as_list(names: Any) -> Any:
    return [names] if isinstance(names, str) else names


Branches = Annotated[
    tuple[Annotated[str, Field(pattern=r"^FatJet_\w+$")], ...],
    Field(max_length=64),
    BeforeValidator(_as_list),
]


JetBranch = Annotated[str, Field(pattern=r"^Jet_\w+$")]


class JetScoreBranches(Section):
    """A small-R tagger's branches. Of those for c, the first that the file has is used."""

    b: JetBranch
    """The probability of a b jet."""
    c: JetBranch | None = None
    """The probability of a c jet."""
    c_vs_l: JetBranch | None = None
    """c / (c + light)."""
    c_vs_b: JetBranch | None = None
    """c / (c + b)."""

    @model_validator(mode="after")
    def _gives_charm(self) -> Self:
        if not (self.c or self.c_vs_l or self.c_vs_b):
            raise ValueError("give c, c_vs_l or c_vs_b")
        return self


def _standard(prefix: str, **more: str) -> JetScoreBranches:
    return JetScoreBranches(b=f"{prefix}B", c_vs_l=f"{prefix}CvL", c_vs_b=f"{prefix}CvB", **more)


JET_TAGGERS = {
    "UParT": _standard("Jet_btagUParTAK4"),
    "ParticleNet": _standard("Jet_btagPNet"),
    "DeepJet": _standard("Jet_btagDeepFlav", c="Jet_btagDeepFlavC"),
}


class NanoAODSettings(Section):
    """The branches that NanoAOD leaves to choose."""

    jet_scores: Literal["UParT", "ParticleNet", "DeepJet"] | JetScoreBranches | None = None
    """The small-R tagger, by name or by its branches. The default is the first of these three
    that the file has."""
    met: str | None = Field(default="PuppiMET", pattern=r"^\w+$")
    """The missing pT, such as `MET` for a skim that kept no other, or `null` for none."""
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
