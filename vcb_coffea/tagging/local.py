"""ONNX Runtime in this process."""

import numpy as np
from numpy.typing import NDArray

from vcb_coffea.errors import ModelError
from vcb_coffea.tagging.batches import CACHED_PARTICLES, open_session
from vcb_coffea.tagging.cards import Model
from vcb_coffea.tagging.inputs import Particles
from vcb_coffea.tagging.plan import first_line, make_plan, run


class LocalEngine:
    def __init__(self, model: Model, threads: int) -> None:
        self._name = model.card.name
        plan = make_plan(model)
        self._layout, self._session = plan.layout, open_session(plan.onnx, threads)
        self._particles = CACHED_PARTICLES * threads

    def __call__(self, particles: Particles) -> NDArray[np.float32]:
        try:
            return run(self._session, self._layout, particles, self._particles)
        except Exception as error:  # ONNX Runtime's errors have no common base
            raise ModelError(f"model {self._name} failed: {first_line(error)}") from error
