"""How CMS NanoAOD is read."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from vcb_coffea.config.base import Section
from vcb_coffea.config.conditions import Condition

TIGHT, UNSET = "tight", "unset"
TIGHT_CONDITIONS = {
    "muon_id": ("Muon_tightId", "Muon_tightId != 0"),
    "electron_id": ("Electron_cutBased", "Electron_cutBased >= 4"),
    "jet_id": ("Jet_jetId", "Jet_jetId >= 2"),
}
"""What `tight` stands for under each key, after the branch that it needs."""
Identification = Annotated[
    Condition, AfterValidator(lambda text: TIGHT if text.lower() == TIGHT else text)
]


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
    """The branches that NanoAOD leaves to choose, and what its events and objects must pass."""

    jet_scores: Literal["UParT", "ParticleNet", "DeepJet"] | JetScoreBranches | None = None
    """The small-R tagger, by name or by its branches. The default is the first of these three
    that the file has."""
    met: str | None = Field(default="PuppiMET", pattern=r"^\w+$")
    """The missing pT, such as `MET` for a skim that kept no other, or `null` for none."""
    require: Annotated[tuple[Condition, ...] | None, BeforeValidator(_as_list)] = None
    """Triggers and filters that every event must pass, as conditions on its branches, such as
    `HLT_IsoMu24 or HLT_Ele32_WPTight_Gsf`. `[]` declines them."""
    lumi_mask: str | None = Field(default=UNSET, min_length=1)
    """A golden JSON file: the runs and luminosity blocks of the data to use. `null` declines it."""
    muon_id: Identification | None = TIGHT
    """A condition that muons must pass, such as `Muon_mediumId and Muon_sip3d < 4`, or `null` for
    none. `tight` is `Muon_tightId`, if the files have it."""
    electron_id: Identification | None = TIGHT
    """The same for electrons. `tight` is `Electron_cutBased >= 4`."""
    jet_id: Identification | None = None
    """The same for small-R jets. `tight` is `Jet_jetId >= 2`."""
    bc_scores: Branches = ()
    """Custom branches that add up to a large-R jet's bc score. The boosted channel needs them."""
    background_scores: Branches = (
        "FatJet_globalParT3_Xcs",
        "FatJet_globalParT3_TopbWq",
        "FatJet_globalParT3_TopbWqq",
        "FatJet_globalParT3_QCD",
    )
    """With `bc_scores`, these add up to the denominator of D_bc."""

    @property
    def lumi_mask_file(self) -> str | None:
        return None if self.lumi_mask == UNSET else self.lumi_mask

    @model_validator(mode="after")
    def _ratio_is_sound(self) -> Self:
        names = self.bc_scores + self.background_scores
        if len(set(names)) < len(names):
            raise ValueError("a branch is listed twice in bc_scores and background_scores")
        if not self.background_scores:
            raise ValueError("background_scores needs a branch")
        return self
