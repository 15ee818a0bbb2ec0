"""Testing the published Sophon, as we run it, against the scores that its authors give.

Their notebook Interacting_with_JetClassII_and_Sophon.ipynb, in github.com/jet-universe/sophon,
prints the first five scores of one jet of an example file.
"""

import hashlib
import logging
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pyarrow.parquet as pq
from platformdirs import user_cache_path

from vcb_coffea import files
from vcb_coffea.tagging.cards import Model, published_card
from vcb_coffea.tagging.inference import predict
from vcb_coffea.tagging.jetclass2 import particles_of

SOPHON_SHA256 = "f54e9fd56b12e22ef4266e40b683dbf8533139b55cdab1b1c127d6e7cb8e2fd4"
"""Of the file that the notebook downloaded."""
EXAMPLE_URL = (
    "https://raw.githubusercontent.com/jet-universe/sophon/"
    "9dd6dd6a261aa6d5fd2e56f015068127b36854f9/notebooks/JetClassII_example.parquet"
)
EXAMPLE_SHA256 = "0a442e0393ef36458304810e850657270eed43e67b564c33223b38e9a48ea395"
ENTRY = 1
REFERENCE_SCORES = (0.00087491, 0.00014806, 0.00021878, 0.00013643, 0.00019383)
TOLERANCE = 1e-3
"""Relative. The scores are printed to 4e-5 of themselves."""

logger = logging.getLogger(__name__)


def _is_example(content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == EXAMPLE_SHA256


def _example_file(cached: Path) -> Path:
    if not (cached.exists() and _is_example(cached.read_bytes())):
        with urlopen(EXAMPLE_URL, timeout=10) as answer:
            content = answer.read()
        if not _is_example(content):
            raise OSError("another file came")
        files.write_bytes(cached, content)
    return cached


def reference_problems(model: Model) -> list[str]:
    """What is wrong with the published Sophon's scores. Any other model has no reference."""
    from_the_hub = model.card.hub is not None and model.card.hub == published_card("large_r").hub
    if not (from_the_hub or model.sha256 == SOPHON_SHA256):
        return []
    cached = user_cache_path("vcb-coffea") / "JetClassII_example.parquet"
    try:
        (rows,) = pq.read_table(_example_file(cached)).slice(ENTRY, 1).to_batches()
    except (OSError, HTTPException) as error:
        advice = f"Save {EXAMPLE_URL} as {cached}."
        logger.warning("Sophon was not tested against its authors' scores (%s). %s", error, advice)
        return []
    found = predict(model, particles_of(rows))[0, : len(REFERENCE_SCORES)]
    if np.allclose(found, REFERENCE_SCORES, rtol=TOLERANCE, atol=0):
        logger.info("Sophon gives its authors' reference scores.")
        return []
    ours, theirs = (" ".join(f"{x:.5g}" for x in each) for each in (found, REFERENCE_SCORES))
    which = "the file" if model.sha256 == SOPHON_SHA256 else "not the file"
    return [
        f"models.sophon gives the scores {ours} for its authors' example jet, where they have "
        f"{theirs}. It is {which} that they used."
    ]
