"""How to reach a Triton server."""

import re
from typing import Annotated, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from vcb_coffea.config.base import Section

_ADDRESS = re.compile(r"(\[[0-9a-fA-F:]+\]|[A-Za-z0-9][A-Za-z0-9_.-]*):([0-9]{1,5})")


class ServerAddress(Section):
    url: str
    """HOST:PORT of the server's gRPC endpoint."""
    tls: bool = False
    """Encrypt the connection and check the server's certificate."""
    root_certificates: str | None = None
    """A PEM file, on each worker, of authorities to trust in place of the usual ones."""
    token_variable: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")] | None = None
    """The environment variable, on each worker, that holds a token. Needs `tls`."""
    token_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+$")] = "authorization"
    """The header that carries the token. In `authorization` it follows the word Bearer."""
    requests_in_flight: Annotated[int, Field(ge=1, le=64)] = 4
    """How many requests a worker keeps at the server, for each network and block of events."""
    jets_a_request: Annotated[int, Field(ge=1, le=2048)] = 2048
    """The most jets in one request. There are fewer if they are long, or if the server says so."""
    retry_seconds: Annotated[float, Field(ge=0, le=3600)] = 30.0
    """How long a server may be away before the run stops."""
    queue_seconds: Annotated[float, Field(ge=0, le=86_400)] = 1800.0
    """How long a worker waits for a facility's limiter to let it in."""
    request_seconds: PositiveFloat = 120.0
    """How long a server that is still connected may take over one request."""

    @field_validator("url")
    @classmethod
    def _is_host_and_port(cls, url: str) -> str:
        match = _ADDRESS.fullmatch(url)
        if not match or not 0 < int(match[2]) < 2**16:
            raise ValueError(f"write the Triton server as HOST:PORT, not '{url}'")
        return url

    @model_validator(mode="after")
    def _secrets_are_encrypted(self) -> Self:
        if not self.tls and (self.token_variable or self.root_certificates):
            raise ValueError("token_variable and root_certificates need tls: true")
        return self
