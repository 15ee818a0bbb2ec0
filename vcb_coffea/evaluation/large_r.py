"""A large-R tagger's tables: the paper's Fig. 2 and Table A1, D_bc, and T_HVV."""

from collections.abc import Sequence

import numpy as np

from vcb_coffea.evaluation import metrics
from vcb_coffea.evaluation.curves import MIN_PASSING, Contest, binned_efficiency, roc_tables
from vcb_coffea.evaluation.metrics import INTERVAL_COLUMNS
from vcb_coffea.evaluation.scored import Columns, Scored
from vcb_coffea.events.schema import CATEGORIES
from vcb_coffea.results.table import Cell, Table

SIGNAL_EFFICIENCY = 0.25
_MASS_EDGES = (30, 50, 70, 90, 110, 130, 150, 175, 200, 250)
_SELECTION = (
    "bb, cc and bc: 450 < pT < 600 GeV, |η| < 2.4 and 90 < mSD < 140 GeV. "
    "T_HVV: pT > 400 GeV and mSD > 50 GeV. QCD jets are from events with no resonance."
)
Rows = list[Sequence[Cell]]


def _qcd(jets: Scored) -> Scored:
    return jets.where(jets["multijet"]).labelled("QCD_*")


def large_r_tables(jets: Scored, candidates: Columns | None) -> list[Table]:
    """Tables that the jets cannot fill have no rows."""
    pt, msd = jets["pt"], jets["msd"]
    central = np.abs(jets["eta"]) < 2.4
    higgs_like = jets.where((pt > 450) & (pt < 600) & (msd > 90) & (msd < 140) & central)
    contests = [
        Contest(name, pair, "QCD", higgs_like.labelled(f"X_{pair}")[name], _qcd(higgs_like)[name])
        for pair in ("bb", "cc", "bc")
        if (name := f"{pair}_vs_qcd") in jets
    ]
    if "t_hvv" in jets:
        boosted = jets.where((pt > 400) & (msd > 50))
        signal = boosted.labelled("VV_4q_*", "VV_3q_*")["t_hvv"]
        for name, background in (("QCD", _qcd(boosted)), ("top", boosted.labelled("Top_*"))):
            contests.append(Contest("t_hvv", "HVV", name, signal, background["t_hvv"]))
    tables = roc_tables(contests, (0.6, 0.4), _SELECTION)
    if "d_bc" in jets:
        tables.append(_against_mass(jets))
    if candidates is not None:
        tables.append(_past_d_bc(candidates))
    return tables


def _against_mass(jets: Scored) -> Table:
    jets = jets.where((jets["msd"] >= _MASS_EDGES[0]) & (jets["msd"] < _MASS_EDGES[-1]))
    qcd = _qcd(jets)
    rows: Rows = []
    for mistag in (0.1, 0.01, 0.001):
        if len(qcd) * mistag < MIN_PASSING * 5:  # spread over the bins
            continue
        cut = metrics.threshold(qcd["d_bc"], mistag)
        for name, part in (("QCD", qcd), ("bc", jets.labelled("X_bc"))):
            bins = binned_efficiency(part["msd"], part["d_bc"] >= cut, _MASS_EDGES)
            rows += [(name, mistag, cut, *found) for found in bins]
    columns = ("jets", "QCD mistag", "threshold", "from", "to", "efficiency", *INTERVAL_COLUMNS)
    return Table("d_bc_mass", "Efficiency of D_bc against the soft-drop mass", columns, rows)


def _past_d_bc(candidates: Columns) -> Table:
    d_bc, category, is_wcb = (candidates[name] for name in ("d_bc", "category", "is_wcb"))
    signal = d_bc[is_wcb & (category == CATEGORIES.index("w_qq"))]
    scores, category = d_bc[~is_wcb], category[~is_wcb]
    rows: Rows = []
    notes = ["The background has the mixture of the files given."]
    if len(signal) and len(scores):
        cuts = metrics.thresholds(signal, SIGNAL_EFFICIENCY)
        notes.append(f"D_bc ≥ {cuts[0]:.4g}, from {len(signal)} matched signal jets.")
        for code in np.unique(category):
            inside = category == code
            found = [metrics.share(inside[scores >= cut]) for cut in cuts if (scores >= cut).any()]
            passed = metrics.efficiency_at(signal, SIGNAL_EFFICIENCY, scores[inside])
            portion: Sequence[Cell] = (None, None, None)
            if (scores >= cuts[0]).any():
                portion = found[0].widened(*(moved.value for moved in found))
            rows.append((CATEGORIES[code], int(inside.sum()), *passed, *portion))
    columns = ["category", "jets"]
    for name in ("efficiency", "share"):
        columns += [name, *(f"{name} {bound}" for bound in INTERVAL_COLUMNS)]
    title = f"Background W candidates past D_bc, at {SIGNAL_EFFICIENCY:.0%} of matched signal"
    return Table("d_bc_background", title, columns, rows, notes)
