"""Network inputs from the columns of JetClass-II's Parquet files."""

from typing import Any

import numpy as np

from vcb_coffea.tagging.inputs import LARGE_R_SCALE_PT, Constituents, Particles, build_particles

PART_COLUMNS = {
    **{name: f"part_{name}" for name in ("px", "py", "pz", "energy", "charge")},
    "delta_eta": "part_deta",
    "delta_phi": "part_dphi",
    **{f"is_{name}": f"part_is{name.title()}" for name in ("photon", "electron", "muon")},
    "d0": "part_d0val",
    "d0_error": "part_d0err",
    "dz": "part_dzval",
    "dz_error": "part_dzerr",
}


def particles_of(rows: Any) -> Particles:
    """Of the jets in one of pyarrow's record batches."""
    constituents = Constituents(
        counts=np.asarray(rows["part_px"].value_lengths()),
        **{key: np.asarray(rows[name].flatten()) for key, name in PART_COLUMNS.items()},
    )
    pt, energy = np.asarray(rows["jet_pt"]), np.asarray(rows["jet_energy"])
    return build_particles(constituents, pt, energy, scale_to_pt=LARGE_R_SCALE_PT)
