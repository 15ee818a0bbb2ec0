"""Random NanoAOD, with any number of leptons and no generator particles."""

import awkward as ak
import numpy as np
import uproot


def _collection(rng, name, counts, min_pt, **more):
    size = counts.sum()
    event = np.repeat(np.arange(len(counts)), counts)
    pt = min_pt + rng.exponential(40, size)
    columns = {
        "pt": pt[np.lexsort((-pt, event))],
        "eta": rng.uniform(-2.6, 2.6, size),
        "phi": rng.uniform(-np.pi, np.pi, size),
    } | {leaf: draw(size) for leaf, draw in more.items()}
    return {
        f"{name}_{leaf}": ak.unflatten(v.astype(np.float32) if v.dtype == float else v, counts)
        for leaf, v in columns.items()
    }


def random_branches(n, seed=0, is_data=False):
    rng = np.random.default_rng(seed)
    lepton = {
        "charge": lambda size: rng.choice([-1, 1], size).astype(np.int32),
        "sip3d": lambda size: rng.exponential(2, size),
    }

    def isolation(size):
        return rng.exponential(0.08, size)

    muon = {"pfRelIso04_all": isolation, "tightId": lambda size: rng.random(size) < 0.8}
    electron = {"pfRelIso03_all": isolation, "cutBased": lambda size: rng.integers(0, 5, size)}
    jet = dict.fromkeys(("btagUParTAK4B", "btagUParTAK4CvL"), rng.random) | {
        "mass": lambda size: rng.uniform(2, 10, size),
        "energy": lambda size: rng.uniform(20, 500, size),
        "jetId": lambda size: rng.integers(0, 7, size).astype(np.uint8),
    }
    if not is_data:
        jet["hadronFlavour"] = lambda size: rng.choice([0, 4, 5], size)
    numbers = {
        "run": np.full(n, 7, np.uint32),
        "luminosityBlock": np.full(n, 3, np.uint32),
        "event": (2**40 + 10**6 * seed + np.arange(n)).astype(np.uint64),
        "PV_npvsGood": rng.poisson(30, n).astype(np.uint8),
        "PuppiMET_pt": rng.exponential(50, n).astype(np.float32),
        "PuppiMET_phi": rng.uniform(-3, 3, n).astype(np.float32),
    } | ({} if is_data else {"genWeight": rng.choice([1, 1, 2, -1], n).astype(np.float32)})
    return {
        **{name: ak.Array(values) for name, values in numbers.items()},
        **_collection(rng, "Muon", rng.integers(0, 3, n), 20, **lepton, **muon),
        **_collection(rng, "Electron", rng.integers(0, 3, n), 20, **lepton, **electron),
        **_collection(rng, "Jet", rng.integers(2, 9, n), 18, **jet),
        **_collection(rng, "Tau", rng.integers(0, 2, n), 18),
    }


def write(path, branches):
    with uproot.recreate(path) as file:
        file.mktree("Events", {name: array.type.content for name, array in branches.items()})
        file["Events"].extend(branches)
    return path
