"""Numbers printed in arXiv:2503.00118, to compare with and, for `vcb paper`, to fit."""

LUMINOSITY = 140.0

#: Table C1 at 140/fb as (signal, top_bc, other hadronic W, W+jets), from the sums of its
#: sub-columns, with upper limits read as 0. The resolved row is that of threshold B.
PAST_D_BC = (124.99, 6700.0, 1340.5, 370.0)
BOOSTED_SIGNAL_REGION = (15.3, 7.9, 17.86, 0.0)
RESOLVED_SIGNAL_REGION = (26.0, 0.0, 37.7, 0.0)
RESOLVED_SHARE_WITHOUT_OVERLAP = 0.85

#: The paper shows its 15 impacts only in a figure. These stand in for them, and were tuned to
#: give its b/c-tagging column and its combination. They are inputs, and reproduce nothing.
TUNED_LOG_KAPPA = {"boosted": 0.0262, "resolved": 0.0530}
TUNED_CORRELATION = 0.44

#: Table 1, relative to |Vcb|. The totals of single channels are its rows' sums in quadrature.
_TABLE_1 = {
    "boosted": {
        "140": {"flavour_tag": 0.036, "d_bc": 0.100, "stat": 0.191},
        "450": {"flavour_tag": 0.036, "d_bc": 0.056, "stat": 0.106},
        "3000": {"flavour_tag": 0.035, "d_bc": 0.022, "stat": 0.041},
    },
    "resolved": {
        "140": {"flavour_tag": 0.065, "stat": 0.154},
        "450": {"flavour_tag": 0.065, "stat": 0.086},
        "3000": {"flavour_tag": 0.065, "stat": 0.033},
    },
}
PRECISION = {
    fit: {
        key: parts | {"total": sum(part**2 for part in parts.values()) ** 0.5}
        for key, parts in rows.items()
    }
    for fit, rows in _TABLE_1.items()
} | {"combined": {"3000": {"total": 0.051}}}
TWO_EXPERIMENTS = {("combined", "3000"): 0.036}

#: Table C1's totals at 140/fb, by channel and step, as (all backgrounds, signal).
CUTFLOW = {
    "boosted": {
        "trigger": (2.5e9 + 1.8e7 + 1.6e6 + 2.3e6, 18000),
        "w_candidate": (8.3e6 + 2.9e6 + 2.1e5 + 1.4e5, 2700),
        "mass_window": (1.1e6 + 1.2e6 + 87000 + 46000, 1100),
        "d_bc": (370 + 7600 + 430 + 9.3, 120),
        "classifier": (25 + 0.86, 15),
    },
    "resolved": {
        "trigger": (2.5e9 + 1.8e7 + 1.6e6 + 2.3e6, 18000),
        "one_lepton_four_jets": (2.1e7 + 1.1e7 + 5.8e5 + 2e5, 9600),
        "three_tags": (2.1e5 + 2.3e6 + 81000 + 3400, 5100),
        "classifier": (36 + 1.7, 26),
    },
}
