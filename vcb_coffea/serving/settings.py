"""A Triton server as a place to run networks."""

from typing import TYPE_CHECKING

from vcb_coffea.serving.address import ServerAddress

if TYPE_CHECKING:
    from vcb_coffea.tagging.cards import Model
    from vcb_coffea.tagging.inference import Engine


class TritonSettings(ServerAddress):
    """How to reach a Triton server. docs/triton.md lists the settings."""

    def connect(self, model: "Model") -> "Engine":
        """Wait for the server, and check that it gives this model's scores."""
        # gRPC is slow to import, and most runs never use it.
        from vcb_coffea.serving.client import TritonEngine

        return TritonEngine(model, self)
