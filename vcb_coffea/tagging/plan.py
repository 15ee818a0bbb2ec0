"""Finding the fastest way to run an ONNX file that leaves its scores as they are."""

import logging
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import ModelError
from vcb_coffea.tagging.batches import CACHED_PARTICLES, Layout, open_session, run_in_batches
from vcb_coffea.tagging.cards import Model, ModelCard
from vcb_coffea.tagging.folding import fold
from vcb_coffea.tagging.inputs import INPUT_NAMES, Particles
from vcb_coffea.tagging.probes import probe_jets

logger = logging.getLogger(__name__)


class Plan(NamedTuple):
    onnx: bytes
    """The folded graph, or else the model's own file."""
    layout: Layout
    width: int
    """Columns of the output, latent ones included."""


def run(
    session: Any, layout: Layout, jets: Particles, particles: int = CACHED_PARTICLES
) -> NDArray[np.float32]:
    def tensors_of(batch: NDArray[np.int64], length: int) -> dict[str, NDArray[np.float32]]:
        return jets.padded(length, batch)

    return run_in_batches(session, layout, jets.lengths, tensors_of, particles)


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]


def make_plan(model: Model) -> Plan:
    """Compare each faster way with the published one: a jet a call, padded to the full length.

    A file may declare free axes and still work at one size only, so every way is tried out.
    """
    card = model.card
    try:
        session = open_session(model.onnx, threads=1)
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise ModelError(f"model {card.name} cannot be loaded: {first_line(error)}") from error
    safe = _safe_layout(session, card)
    jets = probe_jets(card)
    try:
        expected = run(session, safe, jets)
    except Exception as error:
        raise ModelError(
            f"model {card.name} fails on {safe.batch} jet(s) of {card.inputs.features} features "
            f"and length {safe.length}: {first_line(error)}"
        ) from error
    width = expected.shape[1]
    if width not in (len(card.outputs), len(card.outputs) + card.latent):
        latent = f" (or {len(card.outputs) + card.latent} with latent values)" * bool(card.latent)
        raise ModelError(
            f"model {card.name} has {width} outputs, but its {card.kind} card lists "
            f"{len(card.outputs)}{latent}. Give a model folder whose card names its classes."
        )

    def agrees(candidate: Any, layout: Layout) -> bool:
        try:
            return _same(card, run(candidate, layout, jets), expected)
        except Exception:
            return False

    layouts = (Layout(), Layout(batch=safe.batch), Layout(length=safe.length))
    layout = next(filter(partial(agrees, session), layouts), safe)
    del session  # folding needs as much memory again
    if layout != Layout():
        logger.warning("Model %s needs a fixed batch size or length, which is slow.", card.name)
    try:
        if (folded := fold(model.onnx)) is None:
            return Plan(model.onnx, layout, width)
        candidate = open_session(folded, threads=1)
        # A worker sends no padding, and a server gets some.
        padded = layout._replace(length=layout.length or int(jets.lengths.max()))
        if agrees(candidate, layout) and agrees(candidate, padded):
            return Plan(folded, layout, width)
    except Exception:  # a stranger's graph can break any assumption
        logger.debug("Model %s cannot be folded.", card.name, exc_info=True)
    logger.warning("Model %s is used as it is, as folding its graph changes its scores.", card.name)
    return Plan(model.onnx, layout, width)


def declared_layout(session: Any, length: int) -> Layout:
    """The sizes that a file fixes. Where it fixes none: one jet, of this length."""
    shapes = [item.shape for item in session.get_inputs()]
    sizes = (
        next((shape[axis] for shape in shapes if isinstance(shape[axis], int)), free)
        for axis, free in ((0, 1), (2, length))
    )
    return Layout(*sizes)


def _safe_layout(session: Any, card: ModelCard) -> Layout:
    shapes = {item.name: item.shape for item in session.get_inputs()}
    if not shapes or set(shapes) - set(INPUT_NAMES) or any(len(s) != 3 for s in shapes.values()):
        raise ModelError(
            f"model {card.name} takes {', '.join(shapes)}, "
            f"not {', '.join(INPUT_NAMES)} as (jets, channels, length)"
        )
    layout = declared_layout(session, card.inputs.max_particles)
    if layout.length is not None and layout.length < card.inputs.max_particles:
        raise ModelError(
            f"model {card.name} has a fixed length of {layout.length}; "
            "say so in its card, as inputs: {max_particles: ...}"
        )
    return layout


def _same(card: ModelCard, found: NDArray[Any], expected: NDArray[Any]) -> bool:
    """Probabilities are compared by ratio too, as discriminants divide small ones."""
    classes, outputs = slice(len(card.classes)), slice(len(card.outputs))
    close = np.allclose(found[:, outputs], expected[:, outputs], rtol=2e-5, atol=2e-5)
    return close and np.allclose(found[:, classes], expected[:, classes], rtol=1e-3, atol=1e-30)
