"""Reaching a Triton server, and waiting for one that is away or behind a limiter."""

import logging
import os
import random
import re
import socket
import time
import weakref
from pathlib import Path
from typing import Any

from vcb_coffea.errors import ConfigError, ServerError
from vcb_coffea.serving.address import ServerAddress
from vcb_coffea.serving.gpu import OLDEST_CONTAINER
from vcb_coffea.serving.protocol import triton

_CHANNEL = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    # Left alone, gRPC waits up to two minutes before it looks for a server again.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
]
_HOPELESS = ("UNAUTHENTICATED", "PERMISSION_DENIED", "INVALID_ARGUMENT", "UNIMPLEMENTED")
_BUSY = ("CANCELLED", "RESOURCE_EXHAUSTED")

logger = logging.getLogger(__name__)


def _reason(error: Any) -> str:
    return " ".join(str(error.message()).split())[:300]


def is_unknown_model(error: Any) -> bool:
    return "unknown model" in _reason(error)


def headers_of(settings: ServerAddress) -> dict[str, str]:
    if settings.token_variable is None:
        return {}
    token, header = os.getenv(settings.token_variable, "").strip(), settings.token_header.lower()
    if not re.fullmatch(r"[!-~]+", token):
        raise ConfigError(f"the environment variable {settings.token_variable} holds no token")
    return {header: f"Bearer {token}" if header == "authorization" else token}


class Outage:
    """Backs off while failures last, and gives up after `retry_seconds` of them.

    Call it outside the `except` block: Dask cannot send back an error chained to the client's.
    """

    def __init__(self, settings: ServerAddress) -> None:
        self._settings = settings
        self._deadline = time.monotonic() + settings.retry_seconds
        self._pause = 0.1

    def wait(self, error: Any) -> None:
        server, reason = f"the Triton server at {self._settings.url}", _reason(error)
        # Behind one address there may be replicas that have not loaded a model yet.
        unknown = is_unknown_model(error)
        if not unknown and (str(error.status()).endswith(_HOPELESS) or "restricted" in reason):
            raise ServerError(f"{server} refused the request: {reason}")
        if (left := self._deadline - time.monotonic()) <= 0:
            seconds = self._settings.retry_seconds
            if unknown:
                raise ServerError(
                    f"{server} has not loaded this model with these weights after {seconds:g} s "
                    f"({reason}).\nGive the same model to `vcb serve` or `vcb repository`, and "
                    "have the server load it. If its repository has it, see the server's log: "
                    f"on a GPU it needs release {OLDEST_CONTAINER} or later."
                )
            raise ServerError(f"{server} failed for {seconds:g} s: {reason}")
        time.sleep(min(self._pause, left))
        self._pause = min(2 * self._pause, 2.0)


class _Client(triton.InferenceServerClient):
    def __del__(self) -> None:
        """A finaliser closes it instead: when Python exits, this runs after gRPC has gone."""


class Connection:
    patience = 4.0
    """Seconds that a question about the server's state, or silence from it, may last."""

    def __init__(self, settings: ServerAddress) -> None:
        self._settings = settings
        authorities = settings.root_certificates and Path(settings.root_certificates).expanduser()
        if authorities and not authorities.is_file():
            raise ConfigError(f"{authorities}: no such file of certificates")
        self.client = _Client(
            settings.url, ssl=settings.tls, root_certificates=authorities, channel_args=_CHANNEL
        )
        weakref.finalize(self, self.client.close)
        self._is_admitted = False

    @property
    def headers(self) -> dict[str, str]:
        return headers_of(self._settings)

    def config_of(self, name: str) -> Any:
        asked = self.client.get_model_config(name, "", self.headers, client_timeout=self.patience)
        return asked.config

    def require_alive(self) -> None:
        """A busy server still answers this. A frozen or unplugged one raises."""
        self.client.is_server_live(self.headers, client_timeout=self.patience)

    def await_admission(self) -> None:
        """Wait for as long as a limiter turns us away, up to `queue_seconds`."""
        url, seconds = self._settings.url, self._settings.queue_seconds
        start, attempts = time.monotonic(), 0
        while not self._is_admitted and (refusal := self._refusal()):
            if (left := seconds - (time.monotonic() - start)) <= 0:
                raise ServerError(f"the Triton server at {url} {refusal}, for {seconds:g} s")
            if not attempts:
                logger.warning("The Triton server at %s %s. Waiting for a turn.", url, refusal)
            attempts += 1
            # At random, or all workers would come back together.
            time.sleep(min(left, random.uniform(0.5, 1) * min(attempts, 10)))
        self._is_admitted = True

    def _refusal(self) -> str | None:
        """How a limiter turns us away, if one does. Any other failure is left to `Outage`."""
        try:
            # SuperSONIC's gateway cancels this request, and no other, while its servers are busy.
            self.client.get_model_repository_index(self.headers, client_timeout=self.patience)
        except triton.InferenceServerException as error:
            status = str(error.status())
            if status.endswith(_BUSY):
                return "says that it is busy"
            # Twice, as the first may take the one place that has just come free.
            if status.endswith("UNAVAILABLE") and (self._hangs_up() or self._hangs_up()):
                return "hangs up at once, as a limiter does, or a tunnel with no server behind it"
        return None

    def _hangs_up(self) -> bool:
        """Before we say anything, which tells it from a disagreement about TLS."""
        host, _, port = self._settings.url.rpartition(":")
        try:
            with socket.create_connection((host.strip("[]"), int(port)), timeout=0.5) as line:
                return line.recv(1) == b""
        except OSError as error:
            return isinstance(error, ConnectionResetError)


_connections: weakref.WeakValueDictionary[ServerAddress, Connection]
_connections = weakref.WeakValueDictionary()


def connection_to(settings: ServerAddress) -> Connection:
    """One for all models of a process, as limiters count connections."""
    return _connections.get(settings) or _connections.setdefault(settings, Connection(settings))
