"""How a run is carried out, and how much of the input it uses and shows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from vcb_coffea.errors import ConfigError
from vcb_coffea.serving.settings import TritonSettings

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    workers: int | None = None
    """Processes of a local cluster: one a core, up to 8, by default. 0 works in this process."""
    scheduler: str | None = None
    """The address of a running Dask scheduler."""
    client: "Client | None" = None
    """Any Dask client. It is left open."""
    triton: TritonSettings | None = None
    """The server that runs the jet taggers."""
    triton_classifiers: bool = False
    """Send the event classifiers there too. The server must have been given them."""
    chunk_size: int | None = None
    """Entries in one tagging task. The default depends on the format."""
    max_files: int | None = None
    """For a trial: the first few files of each slice, normalised to the whole."""
    skip_bad_files: bool = False
    """Leave out files that are missing, truncated or have no tree."""
    unblind: bool = False
    """With a data sample: show the signal-enriched bins, and fit |Vcb|."""
    progress: bool = True

    def __post_init__(self) -> None:
        if sum(way is not None for way in (self.workers, self.scheduler, self.client)) > 1:
            raise ConfigError("give only one of workers, scheduler and client")
        if self.triton_classifiers and self.triton is None:
            raise ConfigError("--triton-classifiers needs --triton")
        for name, least in (("workers", 0), ("chunk_size", 1), ("max_files", 1)):
            if (value := getattr(self, name)) is not None and value < least:
                raise ConfigError(f"{name} must be at least {least}")
