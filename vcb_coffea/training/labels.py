"""Truth labels of jets. A recipe names one scheme and merges its labels into classes."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.tagging.cards import Kind, published_card
from vcb_coffea.training.generator import ELECTRON, GLUON, MUON, TAU, TOP, Directions, Record

Truth = Literal["jetclass2", "two_body", "flavour", "prongs"]
KINDS: dict[Truth, Kind] = {
    "jetclass2": "large_r",
    "two_body": "small_r",
    "flavour": "small_r",
    "prongs": "large_r",
}
UNLABELLED = -1
SMALL_R, LARGE_R = 0.4, 0.8
# Past this, a decay product that missed a large-R jet leaves little of itself in it.
_CLEAR_OF_JET = 1.2
_QCD_QUARK_PT = 10.0

FLAVOURS = ("b", "c", "s", "ud", "g", "tau", "e", "mu")
PRONGS = (
    *("X_bb", "X_bc", "X_bs", "X_bq", "X_cc", "X_cs", "X_cq", "X_ss", "X_sq", "X_qq", "X_gg"),
    *("X_leptons", "Top_bc", "Top_bq", "Top_bcq", "Top_bqq", "Top_bl"),
    *("VV_4q_0c", "VV_4q_1c", "VV_4q_2c", "VV_3q_0c", "VV_3q_1c", "VV_3q_2c", "VV_lqq"),
    *("Single_b", "Single_c", "Single_light"),
    *("QCD_bb", "QCD_b", "QCD_cc", "QCD_c", "QCD_light"),
)
_SINGLES = {5: "b", 4: "c", 3: "s", 2: "u", 1: "d"}
_LEPTONS = {ELECTRON: "e", MUON: "mu", TAU: "tauh"}
_ONE_PRONG = (
    _SINGLES
    | {-pid: f"{name}bar" for pid, name in _SINGLES.items()}
    | {pid: f"{name}_minus" for pid, name in _LEPTONS.items()}
    | {-pid: f"{name}_plus" for pid, name in _LEPTONS.items()}
    | {GLUON: "g"}
)
_TWO_PRONGS = {pid: 2 * name for pid, name in (_SINGLES | {GLUON: "g"}).items()}


def label_names(truth: Truth) -> tuple[str, ...]:
    if truth in ("jetclass2", "two_body"):
        return published_card(KINDS[truth]).classes
    return FLAVOURS if truth == "flavour" else PRONGS


def _first_that_holds(
    names: tuple[str, ...], conditions: list[tuple[str, NDArray[Any]]]
) -> NDArray[np.int16]:
    indices = [names.index(name) for name, _ in conditions]
    return np.select([held for _, held in conditions], indices, UNLABELLED).astype(np.int16)


class _Content:
    """The decay products within a radius of each jet."""

    def __init__(self, jets: Directions, record: Record, radius: float) -> None:
        self.n_jets = len(jets.event)
        self.jet, rows = record.near(jets, record.decay_products(), radius)
        self.pid = record.visible_pid(rows)
        self.mother_pid = record.mother_pid(rows)
        self.total = self.count(np.ones(len(rows), dtype=bool))
        parents = np.unique(np.stack([self.jet, record.mother[rows]]), axis=1)
        self.parents = np.bincount(parents[0], minlength=self.n_jets)

    def count(self, chosen: NDArray[Any]) -> NDArray[np.int64]:
        return np.bincount(self.jet[chosen], minlength=self.n_jets)

    def of(self, *pids: int) -> NDArray[np.int64]:
        return self.count(np.isin(np.abs(self.pid), pids))


def two_body_labels(jets: Directions, record: Record) -> NDArray[np.int16]:
    """SophonAK4's: the one product of a two-body decay in the jet, or both if they are partons."""
    found = _Content(jets, record, SMALL_R)
    single, pair = found.total == 1, (found.total == 2) & (found.parents == 1)
    return _first_that_holds(
        label_names("two_body"),
        [(name, single & (found.count(found.pid == pid) == 1)) for pid, name in _ONE_PRONG.items()]
        + [(name, pair & (found.of(pid) == 2)) for pid, name in _TWO_PRONGS.items()],
    )


def flavour_labels(jets: Directions, record: Record, flavor: NDArray[Any]) -> NDArray[np.int16]:
    """Any jet of any process. `flavor` is 5 or 4 for b and c jets, and else Delphes' `Flavor`."""
    found = _Content(jets, record, SMALL_R)
    # Delphes takes the heaviest quark anywhere in the shower, which turns many gluon jets into
    # s jets, so the nearest hard parton decides among light ones where there is one.
    light = np.asarray(flavor, dtype=np.int64).copy()
    jet, rows = record.near(jets, record.hard_partons(), SMALL_R)
    light[jet] = np.abs(record.pid[rows])
    return _first_that_holds(
        FLAVOURS,
        [
            ("b", flavor == 5),
            ("c", flavor == 4),
            ("e", found.of(ELECTRON) > 0),
            ("mu", found.of(MUON) > 0),
            ("tau", found.of(TAU) > 0),
            ("s", light == 3),
            ("ud", np.isin(light, (1, 2))),
            ("g", np.ones(len(light), dtype=bool)),
        ],
    )


def prong_labels(jets: Directions, record: Record) -> NDArray[np.int16]:
    """Large-R jets, by the number and flavour of the decay products in them."""
    found = _Content(jets, record, LARGE_R)
    total, parents = found.total, found.parents
    quarks = {"b": found.of(5), "c": found.of(4), "s": found.of(3), "q": found.of(1, 2)}
    b, c, n_quarks = quarks["b"], quarks["c"], found.of(1, 2, 3, 4, 5)
    leptons, gluons = found.of(ELECTRON, MUON, TAU), found.of(GLUON)
    tops = found.count(found.mother_pid == TOP)

    two_body = (total == 2) & (parents == 1)
    conditions = [("X_gg", two_body & (gluons == 2)), ("X_leptons", two_body & (leptons == 2))]
    for pair in ("bb", "bc", "bs", "bq", "cc", "cs", "cq", "ss", "sq", "qq"):
        both = (quarks[pair[0]] == pair.count(pair[0])) & (quarks[pair[1]] == pair.count(pair[1]))
        conditions.append((f"X_{pair}", two_body & both))

    top = (tops == 1) & (b == 1) & (parents == 2)
    conditions += [
        ("Top_bl", top & (total == 2) & (leptons == 1)),
        ("Top_bc", top & (total == 2) & (c == 1)),
        ("Top_bq", top & (total == 2)),
        ("Top_bcq", top & (n_quarks == 3) & (c == 1)),
        ("Top_bqq", top & (n_quarks == 3)),
    ]

    from_bosons = found.count(np.isin(found.mother_pid, (23, 24))) == total
    bosons = from_bosons & (parents == 2) & (b == 0) & ~record.contains(jets.event, TOP)
    conditions.append(("VV_lqq", bosons & (total == 3) & (leptons == 1)))
    conditions += [
        (f"VV_{n}q_{charms}c", bosons & (total == n) & (n_quarks == n) & (c == charms))
        for n in (3, 4)
        for charms in range(3)
    ]

    nearby = _Content(jets, record, _CLEAR_OF_JET).total
    single = (total == 1) & (leptons == 0)
    conditions += [("Single_b", single & (b == 1)), ("Single_c", single & (c == 1))]
    conditions.append(("Single_light", single))
    for pid, name in ((5, "b"), (4, "c")):
        jet, _ = record.near(jets, record.showered_quarks(pid, _QCD_QUARK_PT), LARGE_R)
        count = np.bincount(jet, minlength=found.n_jets)
        conditions += [(f"QCD_{n * name}", (nearby == 0) & (count >= n)) for n in (2, 1)]
    return _first_that_holds(PRONGS, [*conditions, ("QCD_light", nearby == 0)])
