"""The processes on offer: their Pythia settings and higher-order cross sections."""

import math
from dataclasses import dataclass
from typing import Literal

VCB = 0.041
SEMILEPTONIC = 0.438
"""Share of W pairs in which exactly one decays to a lepton, taus included."""
LEPTONIC = (1 - math.sqrt(1 - 2 * SEMILEPTONIC)) / 2
"""The leptonic branching fraction of one W that gives that share."""

DILEPTON = "ttbar_dilepton"
HPLUS = "ttbar_hplus"
HPLUS_BRANCHING = 0.001
"""B(t → H± b) × B(H± → cb), to which that process is normalised."""
HPLUS_MASSES = (60.0, 160.0)

ENERGIES = (13.0, 13.6, 14.0)
"""In TeV. The higher-order totals are for the first."""

WDecay = Literal["all", "cq", "uq", "cb"]
Enrichment = Literal["resolved", "boosted"]

# |V|² / 2 by (up-type, down-type) quark; each row of the matrix sums to one.
_US, _UB, _CD, _CB = 0.2250**2, 0.0037**2, 0.2249**2, VCB**2
_QUARK_PAIRS: dict[WDecay, dict[tuple[int, int], float]] = {
    "uq": {(2, 1): (1 - _US - _UB) / 2, (2, 3): _US / 2, (2, 5): _UB / 2},
    "cq": {(4, 1): _CD / 2, (4, 3): (1 - _CD - _CB) / 2},
    "cb": {(4, 5): _CB / 2},
}
_QUARK_PAIRS["all"] = _QUARK_PAIRS["uq"] | _QUARK_PAIRS["cq"] | _QUARK_PAIRS["cb"]


def hadronic_share(decay: WDecay) -> float:
    """The share of hadronic W decays in a flavour slice."""
    return sum(_QUARK_PAIRS[decay].values())


def w_channels(decay: WDecay, leptonic: float) -> list[str]:
    """Settings under which a W decays to leptons with this probability, else as in the slice."""
    scale = (1 - leptonic) / hadronic_share(decay)
    channels = [(share * scale, up, -down) for (up, down), share in _QUARK_PAIRS[decay].items()]
    if leptonic:
        channels += [(leptonic / 3, -lepton, lepton + 1) for lepton in (11, 13, 15)]
    # Mode 100 keeps these branching ratios as they are given.
    return [
        f"24:{'addChannel' if index else 'oneChannel'} = 1 {share:.9f} 100 {first} {second}"
        for index, (share, first, second) in enumerate(channels)
    ]


def hplus_mass(mass: float) -> str:
    return f"37:m0 = {mass!r}"


def hplus_decays(mass: float) -> list[str]:
    """Either top may decay either way. Asking for one leptonic W then leaves one of each."""
    return [
        hplus_mass(mass),
        "37:mWidth = 0.01",
        "37:oneChannel = 1 1 100 4 -5",
        "6:oneChannel = 1 0.5 100 24 5",
        "6:addChannel = 1 0.5 100 37 5",
        # A pair of tops too light for the decay would be drawn again for ever.
        f"6:mMin = {max(mass + 6, 86)}",
    ]


@dataclass(frozen=True)
class Process:
    settings: tuple[str, ...]
    total: float | None = None
    """Higher-order cross section in pb at 13 TeV, for samples that an analysis can use."""
    reference: tuple[str, ...] = ()
    """The leading-order process that `total` corrects, where that is not `settings`."""
    pt: tuple[float, float | None] = (0.0, None)
    """The default range of pT; for an analysis sample, the whole that its slices add up to."""
    leptonic_w: float | None = None
    """Probability of a leptonic decay, for processes with slices in W flavour."""
    replaces: str | None = None
    """For W → bc samples, the inclusive sample whose W → bc events they stand in for."""
    card: str = "cms.tcl"
    generosity: float = 1.0
    """A factor on the worth of events in enrichment. Where few events are worth much, looking
    for those alone would take far longer than completing them."""


_TOP_PAIR = ("Top:gg2ttbar = on", "Top:qqbar2ttbar = on")
_LEPTONIC_W = ("24:onMode = off", "24:onIfAny = 11 13 15")
_TOP_PAIR_TOTAL = 832.0
_W_PAIRS = {
    "ttbar": (_TOP_PAIR, _TOP_PAIR_TOTAL, 1.0),
    "tw": (("Vcb:tW = on",), 71.7, 2.0),
    "ww": (("WeakDoubleBoson:ffbar2WW = on",), 118.7, 3.0),
}

PROCESSES: dict[str, Process] = {
    name + suffix: Process(
        (*settings, "Vcb:oneLeptonicW = on"),
        total=total * SEMILEPTONIC,
        leptonic_w=0.5,
        replaces=name if suffix else None,
        generosity=generosity,
    )
    for name, (settings, total, generosity) in _W_PAIRS.items()
    for suffix in ("", "_cb")
} | {
    DILEPTON: Process((*_TOP_PAIR, *_LEPTONIC_W), total=_TOP_PAIR_TOTAL * LEPTONIC**2),
    HPLUS: Process(
        (*_TOP_PAIR, *_LEPTONIC_W, "Vcb:oneLeptonicW = on"),
        total=_TOP_PAIR_TOTAL * 2 * HPLUS_BRANCHING * LEPTONIC,
    ),
    "wjets": Process(
        ("WeakBosonAndParton:qqbar2Wg = on", "WeakBosonAndParton:qg2Wq = on", *_LEPTONIC_W),
        total=61526.7,
        reference=("WeakSingleBoson:ffbar2W = on", *_LEPTONIC_W),
        pt=(20.0, None),
        generosity=4.0,
    ),
    "lhe": Process(()),
    "resonances": Process(
        ("25:onMode = off", "25:onIfMatch = 24 24", "24:onMode = off", "24:onIfAny = 1 2 3 4"),
        pt=(200.0, 2500.0),
    ),
    "top_jets": Process(_TOP_PAIR, pt=(200.0, None), leptonic_w=0.0),
    "qcd": Process(("HardQCD:all = on",), pt=(200.0, None)),
    # Strange hadrons stay whole, as tracks from their distant decays would not be long tracks.
    "b_mesons": Process(
        ("HardQCD:hardbbbar = on", "ParticleDecays:limitTau0 = on", "Vcb:forwardB = on"),
        card="lhcb.tcl",
    ),
}
