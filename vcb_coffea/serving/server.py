"""NVIDIA's tritonserver as a child process."""

import logging
import socket
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from vcb_coffea.errors import ServerError
from vcb_coffea.serving import launch
from vcb_coffea.serving.environment import Environment

LOOPBACK = "127.0.0.1"
START_ATTEMPTS = 3
START_SECONDS = 600
STOP_SECONDS = 10
_STARTED = "Started GRPCInferenceService"

logger = logging.getLogger(__name__)


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def require_free(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise ServerError(f"cannot listen on {host} port {port}: {reason}") from error


class TritonServer:
    """Serves a repository for the Python backend over gRPC. It can be started again."""

    def __init__(
        self,
        environment: Environment,
        repository: Path,
        port: int,
        log: Path,
        host: str = LOOPBACK,
        arguments: Sequence[str] = (),
    ) -> None:
        """`arguments` are further options of tritonserver, such as those for TLS."""
        self.repository, self.host, self.port, self.log = repository, host, port, log
        self._environment, self._arguments = environment, arguments
        self._memory_prefix = f"vcb_{uuid.uuid4().hex}_"
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def _address(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    @property
    def url(self) -> str:
        return f"{self._address}:{self.port}"

    def start(self, check: Callable[[], object] = lambda: None) -> None:
        """Returns once every model is loaded, the port is open and `check` has passed.

        A server that dies before then is started again.
        """
        for attempt in range(1, START_ATTEMPTS + 1):
            process = self._launch()
            try:
                self._await_port(process)
                check()
                return
            except BaseException as error:
                died = isinstance(error, ServerError) and process.poll() is not None
                self.kill()
                if not died:
                    raise
                if attempt == START_ATTEMPTS:
                    raise self.failure(f"did not start in {attempt} attempts") from error
                logger.warning("Starting again, as %s", self.failure("died while starting"))

    def _launch(self) -> subprocess.Popen[bytes]:
        require_free(self.host, self.port)
        triton = self._environment.triton
        command = [
            str(triton / "bin" / "tritonserver"),
            f"--model-repository={self.repository}",
            f"--backend-directory={triton / 'backends'}",
            f"--backend-config=python,shm-region-prefix-name={self._memory_prefix}",
            f"--grpc-address={self._address}",
            f"--grpc-port={self.port}",
            "--allow-http=false",
            "--allow-metrics=false",
            "--disable-auto-complete-config",
            f"--exit-timeout-secs={STOP_SECONDS // 2}",
            *self._arguments,
        ]
        # Linux ties the signal to the starting thread, so only the main one asks for it.
        if threading.current_thread() is threading.main_thread():
            command = [sys.executable, "-I", "-S", launch.__file__, *command]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                command,
                env=self._environment.variables(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self.process

    def _await_port(self, process: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while _STARTED not in self._log_text() or process.poll() is not None:
            if process.poll() is not None or time.monotonic() > deadline:
                raise self.failure("did not start")
            time.sleep(0.1)

    def _log_text(self) -> str:
        return self.log.read_text(errors="replace")

    def failure(self, what: str) -> ServerError:
        lines = self._log_text().splitlines()
        errors = (line for line in lines if "error" in line.lower() or "failed to load" in line)
        first = next((line for line in errors if not line.startswith(("I", "W"))), "")
        return ServerError(f"the Triton server {what}; see {self.log}\n{first[:300]}".strip())

    def wait(self) -> int:
        """Until the server ends, with this status."""
        return self.process.wait() if self.process else 0

    def stop(self) -> None:
        if self.process is not None:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        """End it at once, with the processes that hold its models."""
        if self.process is not None and self.process.poll() is None:
            stubs = psutil.Process(self.process.pid).children(recursive=True)
            self.process.kill()
            self.process.wait()
            for stub in stubs:
                with suppress(psutil.NoSuchProcess):
                    stub.kill()
        for region in Path("/dev/shm").glob(f"{self._memory_prefix}*"):
            region.unlink(missing_ok=True)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
