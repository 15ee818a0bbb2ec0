"""From models to a running server whose scores have been checked."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_log_path

from vcb_coffea.serving.client import TritonEngine
from vcb_coffea.serving.environment import prepare_environment
from vcb_coffea.serving.repository import Deployment, write_repository
from vcb_coffea.serving.server import LOOPBACK, TritonServer, require_free
from vcb_coffea.serving.settings import TritonSettings
from vcb_coffea.tagging.cards import Model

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
        server = TritonServer(environment, Path(repository), port, log, host)
        url = f"{_ANY_ADDRESS[host]}:{port}" if host in _ANY_ADDRESS else server.url
        # A client compares the served scores with local ones as it connects.
        server.start(lambda: [TritonEngine(model, TritonSettings(url=url)) for model in models])
        try:
            yield server
        finally:
            server.stop()
