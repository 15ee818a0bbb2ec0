"""NVIDIA's real server for tests. Import `triton_server` into a test module to use it."""

from contextlib import ExitStack

import pytest

from vcb_coffea.errors import ServerError
from vcb_coffea.serving.environment import prepare_environment, require_supported_system
from vcb_coffea.serving.repository import Deployment, write_repository
from vcb_coffea.serving.server import TritonServer, free_port


@pytest.fixture(scope="module")
def triton_server(tmp_path_factory):
    """Call it with models to get a running `TritonServer` on loopback, until the module ends."""
    try:
        require_supported_system()
    except ServerError as error:
        pytest.skip(str(error))
    environment = prepare_environment(gpu=False)
    with ExitStack() as servers:

        def start(*models, arguments=()):
            folder = tmp_path_factory.mktemp("triton")
            write_repository(folder / "models", models, Deployment("python", False, instances=1))
            server = TritonServer(
                environment, folder / "models", free_port(), folder / "log", arguments=arguments
            )
            servers.callback(server.kill)
            server.start()
            return server

        yield start
