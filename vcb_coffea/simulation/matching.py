"""How a Les Houches file's partons are matched to the shower, so that no jet counts twice."""

import re

from vcb_coffea.errors import ConfigError
from vcb_coffea.simulation.commands import is_on, keys_starting, value_of
from vcb_coffea.simulation.lhe import Survey
from vcb_coffea.simulation.settings import Slice

_MLM, _FXFX = 1, 3
_MERGE = "JetMatching:merge"
# MadGraph's own choice, when it runs Pythia.
_QCUT_OVER_XQCUT = 1.5


def _run_card(header: str, name: str) -> float | None:
    found = re.search(rf"^\s*([-+.\deEdD]+)\s*=\s*{name}\b", header, re.MULTILINE | re.IGNORECASE)
    return float(found[1].lower().replace("d", "e")) if found else None


def _most_jets(survey: Survey, heaviest: int) -> int:
    """The highest multiplicity. A short file may have no event of it, so the header counts too."""
    processes = re.findall(r"^\s*(?:generate|add process)\s[^>\n]*>([^,\n]*)", survey.header, re.M)
    in_events = (sum(pid <= heaviest or pid == 21 for pid in ids) for ids in survey.parton_counts)
    return max([*in_events, *(products.split().count("j") for products in processes)])


def _jet_matching(piece: Slice, survey: Survey, scheme: float) -> list[str]:
    own, xqcut = piece.pythia, _run_card(survey.header, "xqcut")
    if scheme == _FXFX and not is_on(own, "JetMatching:doFxFx"):
        raise ConfigError("the file is for FxFx merging; give its settings with --pythia")
    if not scheme and is_on(own, "JetMatching:setMad"):
        raise ConfigError(
            "JetMatching:setMad = on matches nothing, as the file's header has no ickkw = 1. "
            "Turn it off, and give JetMatching:qCut."
        )
    if not xqcut and value_of(own, "JetMatching:qCut") is None:
        raise ConfigError("the file's header has no xqcut, so give JetMatching:qCut with --pythia")
    heaviest = value_of(own, "JetMatching:nQmatch") or _run_card(survey.header, "maxjetflavor") or 5
    # MadGraph's clustering gives each parton the scale at which its shower starts.
    scales = ["Beams:setProductionScalesFromLHEF = on"] if scheme == _MLM else []
    return [
        *scales,
        f"{_MERGE} = on",
        "Check:abortIfVeto = on",  # or an event would inherit the weights of those vetoed before it
        "JetMatching:setMad = off",
        "JetMatching:coneRadius = 1",
        "JetMatching:etaJetMax = 10",
        f"JetMatching:qCut = {_QCUT_OVER_XQCUT * (xqcut or 0)}",
        f"JetMatching:clFact = {_run_card(survey.header, 'alpsfact') or 1}",
        f"JetMatching:nQmatch = {int(heaviest)}",
        f"JetMatching:nJetMax = {_most_jets(survey, int(heaviest))}",
    ]


def matching_settings(piece: Slice, survey: Survey | None) -> list[str]:
    """The Pythia settings that the file needs. The user's own come after them, and so prevail."""
    own = piece.pythia
    merging = [key for key in keys_starting(own, "Merging:do") if is_on(own, key)]
    vetoed = value_of(own, "POWHEG:veto") not in (None, "0")
    if merging or (survey and (_run_card(survey.header, "(?:ktdurham|ptlund)") or 0) > 0):
        raise ConfigError("CKKW-L and the schemes built on it are not supported; MLM matching is")
    if survey is None:
        if vetoed or is_on(own, _MERGE):
            raise ConfigError("jet matching and POWHEG vetoes are for the process lhe")
        return []
    scheme = _run_card(survey.header, "ickkw") or 0
    if scheme not in (0, _MLM, _FXFX):
        raise ConfigError(f"the file has ickkw = {scheme:g}; only MLM and FxFx are supported")
    if scheme and value_of(own, _MERGE) is not None and not is_on(own, _MERGE):
        raise ConfigError(f"the file needs jet matching; remove {_MERGE}, or jets count twice")
    matched = bool(scheme) or is_on(own, _MERGE)
    for start, active in (("JetMatching:", matched), ("POWHEG:", vetoed)):
        switches = (_MERGE.lower(), "powheg:veto")
        if not active and (idle := [k for k in keys_starting(own, start) if k not in switches]):
            raise ConfigError(f"{idle[0]} does nothing without {_MERGE} = on or POWHEG:veto = 1")
    # The veto takes the place of the limit on the shower's scale.
    unlimited = ["SpaceShower:pTmaxMatch = 2", "TimeShower:pTmaxMatch = 2"] if vetoed else []
    return unlimited + (_jet_matching(piece, survey, scheme) if matched else [])
