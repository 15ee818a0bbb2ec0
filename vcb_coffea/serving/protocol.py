"""What a repository and a client agree on."""

from vcb_coffea.errors import ServerError
from vcb_coffea.tagging.cards import Model

try:
    import tritonclient.grpc as triton
    from tritonclient.grpc import model_config_pb2 as schema
except (ImportError, RuntimeError) as error:
    raise ServerError(
        "Triton needs its client: install this package with the `triton` extra"
    ) from error

__all__ = ["CHECKSUM_PARAMETER", "MAX_BATCH", "schema", "served_name", "triton", "version_of"]

CHECKSUM_PARAMETER = "sha256"
MAX_BATCH = 2048
"""A GPU takes hardly longer for this many short jets than for one."""


def served_name(model: Model) -> str:
    """With the start of the checksum, so that two users' models never replace each other."""
    return f"{model.card.name}-{model.sha256[:12]}"


def version_of(model: Model) -> int:
    """Triton's version number is the start of the file's checksum.

    Every request names it, so a server that comes back with other weights cannot answer.
    """
    return int(model.sha256[:12], 16) + 1
