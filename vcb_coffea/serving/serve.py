"""From models to a running server whose scores have been checked."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from platformdirs import user_log_path

from vcb_coffea.errors import ServerError
from vcb_coffea.serving.client import TritonEngine
from vcb_coffea.serving.environment import prepare_environment
from vcb_coffea.serving.repository import Deployment, write_repository
from vcb_coffea.serving.server import LOOPBACK, TritonServer, require_free
from vcb_coffea.serving.settings import TritonSettings
from vcb_coffea.tagging.cards import Model
from vcb_coffea.tagging.local import LocalEngine
from vcb_coffea.tagging.probes import probe_jets

_ANY_ADDRESS = {"0.0.0.0": LOOPBACK, "::": "[::1]"}


@contextmanager
def serving(
    models: Sequence[Model],
    port: int,
    *,
    host: str = LOOPBACK,
    gpu: bool = False,
    instances: int = 1,
    announce: Callable[[str], None] = print,
) -> Iterator[TritonServer]:
    require_free(host, port)
    with tempfile.TemporaryDirectory(prefix="vcb-triton-") as repository:
        write_repository(repository, models, Deployment("python", gpu, instances))
        environment = prepare_environment(gpu, announce)
        log = user_log_path("vcb-coffea", ensure_exists=True) / f"triton-{port}.log"
        with TritonServer(environment, Path(repository), port, log, host) as server:
            url = f"{_ANY_ADDRESS[host]}:{port}" if host in _ANY_ADDRESS else server.url
            for model in models:
                _check_scores(model, TritonSettings(url=url))
            yield server


def _check_scores(model: Model, settings: TritonSettings) -> None:
    """A server can report READY and still answer wrongly."""
    jets, columns = probe_jets(model.card), slice(len(model.card.outputs))
    served = TritonEngine(model, settings)(jets)[:, columns]
    local = LocalEngine(model, threads=1)(jets)[:, columns]
    if not np.allclose(served, local, rtol=1e-4, atol=1e-4):
        difference = np.abs(served - local).max()
        raise ServerError(f"served scores of {model.card.name} are off by up to {difference:.1e}")
