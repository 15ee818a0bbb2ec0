"""A small-R tagger's tables: the paper's Figs. B1 to B3, and those of UParT."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import make_smoothing_spline

from vcb_coffea.channels import tags
from vcb_coffea.config.channels import RegionEfficiencies
from vcb_coffea.evaluation import metrics
from vcb_coffea.evaluation.curves import MIN_PASSING, Contest, binned_efficiency, roc_tables
from vcb_coffea.evaluation.metrics import INTERVAL_COLUMNS
from vcb_coffea.evaluation.scored import MAX_ABS_ETA, MIN_PT, Scored
from vcb_coffea.results.table import Cell, Table

ROC_MIN_PT = 30.0
B_EFFICIENCY = 0.7
WORKING_POINTS = {"L": 0.1, "M": 0.01, "T": 1e-3, "XT": 5e-4, "XXT": 1e-4}
_LABELS = {
    **{name: (name,) for name in ("b", "c", "s", "g", "tau")},
    "light": ("ud", "s", "g"),
    "udg": ("ud", "g"),
    "uds": ("ud", "s"),
    "jets": ("b", "c", "ud", "s", "g"),
}
_CONTESTS = (
    *((name, "b", rival) for name in ("prob_b", "b_vs_all") for rival in ("light", "c")),
    *(("b_vs_all_weighted", "b", rival) for rival in ("light", "c")),
    ("b_vs_l", "b", "light"),
    ("b_vs_c", "b", "c"),
    ("prob_c", "c", "light"),
    ("c_vs_l", "c", "light"),
    ("c_vs_b", "c", "b"),
    ("s_vs_udg", "s", "udg"),
    ("uds_vs_g", "uds", "g"),
    ("tau_vs_jet", "tau", "jets"),
)
_BINS = {"pt": (20, 30, 50, 70, 100, 140, 200, 300, 600, 1000), "abs_eta": (0, 0.5, 1, 1.5, 2, 2.5)}
_SELECTION = f"Jets with pT > {ROC_MIN_PT:g} GeV and |η| < {MAX_ABS_ETA}."
_FEWEST_FOR_QUANTILES = 50
Rows = list[Sequence[Cell]]


def small_r_tables(jets: Scored) -> list[Table]:
    """Tables that the jets cannot fill have no rows."""
    hard = jets.where(jets["pt"] > ROC_MIN_PT)
    of = {name: hard.labelled(*labels) for name, labels in _LABELS.items()}
    contests = [
        Contest(name, signal, background, of[signal][name], of[background][name])
        for name, signal, background in _CONTESTS
        if name in jets
    ]
    tables = [
        *roc_tables(contests, (0.4, B_EFFICIENCY), _SELECTION),
        _regions(jets),
        _working_points(of),
        _efficiencies(jets, of["light"]),
        *_charm_weight_scan(of),
    ]
    if "pt_correction" in jets and "generator_pt" in jets:
        tables.append(_regression(of))
    return tables


def _regions(jets: Scored) -> Table:
    of = {name: jets.labelled(*_LABELS[name]) for name in tags.FLAVOURS}
    rows: Rows = []
    notes = [f"Jets with pT > {MIN_PT:g} GeV and |η| < {MAX_ABS_ETA}."]
    if len(of["b"]) > 1 and len(of["c"]) > 1:
        flavour = np.repeat(list(tags.FLAVOURS.values()), [len(part) for part in of.values()])
        b, c = (np.concatenate([part[k] for part in of.values()]) for k in ("prob_b", "prob_c"))

        def assign(sigmas: float) -> NDArray[Any]:
            """With the thresholds moved by their statistical errors."""
            usual = RegionEfficiencies()
            moved = {
                name: value + sigmas * np.sqrt(value * (1 - value) / len(of[name[0]]))
                for name, value in (("b1", usual.b1), ("c1", usual.c1))
            }
            shares = usual.model_copy(update=moved)
            at = tags.derive_thresholds(flavour, b, c, np.ones(len(b)), shares)
            if not sigmas:
                notes.append(f"Thresholds: {', '.join(f'{k} {v:.4g}' for k, v in at)}.")
            return tags.region_of(b, c, at)

        assignments = [assign(sigmas) for sigmas in (0, -1, 1)]
        for index, region in enumerate(tags.TAGS):
            for name, code in tags.FLAVOURS.items():
                if len(of[name]):
                    found, *moved = (
                        metrics.share(a[flavour == code] == index) for a in assignments
                    )
                    # A region's own flavour fixes its threshold, so that error counts only once.
                    others = [] if region[0].lower() == name else [m.value for m in moved]
                    rows.append((region, name, len(of[name]), *found.widened(found.value, *others)))
    columns = ("region", "flavour", "jets", "efficiency", *INTERVAL_COLUMNS)
    return Table("regions", "The five tag regions", columns, rows, notes)


def _can_set(light: Scored, mistag: float) -> bool:
    return len(light) * mistag >= MIN_PASSING


def _working_points(of: dict[str, Scored]) -> Table:
    name = "b_vs_all" if "b_vs_all" in of["b"] else "prob_b"
    b, light = of["b"][name], of["light"][name]
    rows: Rows = []
    notes = [_SELECTION]
    for point, mistag in WORKING_POINTS.items():
        if not _can_set(of["light"], mistag):
            notes.append(f"{point} is not set: it needs {MIN_PASSING / mistag:.0f} light jets.")
        elif len(b):
            cut = metrics.threshold(light, mistag)
            rows.append((point, mistag, cut, *metrics.efficiency_at(light, mistag, b)))
    columns = ("working point", "light mistag", "threshold", "b efficiency", *INTERVAL_COLUMNS)
    return Table("working_points", f"Working points of {name}", columns, rows, notes)


def _efficiencies(jets: Scored, light: Scored) -> Table:
    rows: Rows = []
    for point, mistag in list(WORKING_POINTS.items())[:3]:
        if not _can_set(light, mistag):
            continue
        cut = metrics.threshold(light["prob_b"], mistag)
        for flavour in ("b", "light"):
            chosen = jets.labelled(*_LABELS[flavour])
            hard = chosen.where(chosen["pt"] > ROC_MIN_PT)
            for variable, part, values in (
                ("pt", chosen, chosen["pt"]),
                ("abs_eta", hard, np.abs(hard["eta"])),
            ):
                bins = binned_efficiency(values, part["prob_b"] >= cut, _BINS[variable])
                rows += [(flavour, variable, point, *found) for found in bins]
    columns = ("flavour", "variable", "working point", "from", "to", "efficiency")
    return Table("efficiency", "Efficiency of prob_b", (*columns, *INTERVAL_COLUMNS), rows)


def _charm_weight_scan(of: dict[str, Scored]) -> list[Table]:
    """Rejections of b / (k_c c + (1 - k_c) udsg), and the k_c at which their product peaks."""
    rows: Rows = []
    products = []
    notes = set()
    steps = np.linspace(0, 1, 21).round(2).tolist()
    for k_c in steps if all(len(of[name]) for name in tags.FLAVOURS) else ():
        b, c, light = (
            jets["prob_b"].astype(np.float64)
            / (k_c * jets["prob_c"] + (1 - k_c) * jets["prob_l"] + 1e-30)
            for jets in (of[name] for name in tags.FLAVOURS)
        )
        found = [metrics.efficiency_at(b, B_EFFICIENCY, other) for other in (light, c)]
        rows += [(k_c, name, *f.inverse()) for name, f in zip(("light", "c"), found, strict=True)]
        products.append(found[0].value * found[1].value)
        if min(found[0].value * len(light), found[1].value * len(c)) < MIN_PASSING:
            notes.add(f"Only a rough guide: at some k_c, fewer than {MIN_PASSING} jets pass.")
    best: Rows = []
    if products and min(products) > 0:
        fine = np.linspace(0, 1, 101).round(2)
        smooth = make_smoothing_spline(steps, -np.log(products))(fine)
        best.append((float(fine[smooth.argmax()]), float(np.exp(smooth.max()))))
    title = f"Weighted BvsAll at {B_EFFICIENCY:.0%} b efficiency"
    return [
        Table("kc_scan", title, ("k_c", "background", "rejection", *INTERVAL_COLUMNS), rows),
        Table("kc_best", f"{title}: the best k_c", ("k_c", "rejection product"), best, [*notes]),
    ]


def _resolution(response: NDArray[Any]) -> float:
    low, median, high = np.quantile(response, (0.16, 0.5, 0.84))
    return float((high - low) / (2 * median))


def _regression(of: dict[str, Scored]) -> Table:
    quantities = {
        "median response, raw": lambda r: float(np.median(r[:, 0])),
        "median response, regressed": lambda r: float(np.median(r[:, 1])),
        "resolution, raw": lambda r: _resolution(r[:, 0]),
        "resolution, regressed": lambda r: _resolution(r[:, 1]),
        "gain in resolution": lambda r: 1 - _resolution(r[:, 1]) / _resolution(r[:, 0]),
    }
    rows: Rows = []
    for flavour in tags.FLAVOURS:
        # Cutting on the true pT too keeps upward fluctuations of soft jets out.
        jets = of[flavour].where(of[flavour]["generator_pt"] > ROC_MIN_PT)
        if len(jets) < _FEWEST_FOR_QUANTILES:
            continue
        raw = jets["pt"] / jets["generator_pt"]
        responses = np.stack([raw, raw * jets["pt_correction"]], axis=1)
        rows += [(flavour, k, *metrics.bootstrap(f, responses)) for k, f in quantities.items()]
        if "pt_q16" in jets and "pt_q84" in jets:
            inside = (raw * jets["pt_q16"] < 1) & (raw * jets["pt_q84"] > 1)
            rows.append((flavour, "share between the quantiles", *metrics.share(inside)))
    notes = [_SELECTION, "Resolution is half the central 68% of pT / true pT, over its median."]
    columns = ("flavour", "quantity", "value", *INTERVAL_COLUMNS)
    return Table("regression", "pT regression", columns, rows, notes)
