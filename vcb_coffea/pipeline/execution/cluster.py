"""The Dask cluster of a run, and sending things to its workers once."""

import logging
import pickle
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any, Self

import cloudpickle
import dask
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster, WorkerPlugin, get_worker
from distributed.client import FutureCancelledError

from vcb_coffea.errors import ServerError
from vcb_coffea.pipeline.cache.keys import library_digest
from vcb_coffea.pipeline.options import RunOptions

_MAX_DEFAULT_WORKERS = 8
_LOOPBACK = "127.0.0.1"


class _Shared(WorkerPlugin):
    """The scheduler gives a plugin to every worker, including those that join later."""

    def __init__(self, value: Any, code: str | None) -> None:
        self.payload, self.code = cloudpickle.dumps(value), code

    @cached_property
    def value(self) -> Any:
        if self.code not in (None, library_digest()):
            raise ServerError("a Dask worker has another version of vcb-coffea than this machine")
        return pickle.loads(self.payload)


def _with_shared(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(get_worker().plugins[name].value, *arguments)


class Cluster:
    """Starts, or connects, when the first task is submitted."""

    def __init__(self, options: RunOptions) -> None:
        self._options = options
        self._cleanup = ExitStack()
        self._is_ours = options.client is None and options.scheduler is None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self._cleanup.close()
        if isinstance(error, KilledWorker):
            raise ServerError(
                "one task killed several Dask workers in turn, most likely for lack of memory; "
                "give them more, or lower --chunk-size"
            ) from error
        if isinstance(error, FutureCancelledError):
            raise ServerError("the Dask scheduler was lost; run again to resume") from error

    def close(self) -> None:
        """Stop a cluster of our own. It starts again if it is needed."""
        self._cleanup.close()
        self.__dict__.pop("client", None)

    @cached_property
    def client(self) -> Client:
        options = self._options
        if options.client is not None:
            return options.client
        address = options.scheduler or self._cleanup.enter_context(self._local_cluster())
        try:
            return self._cleanup.enter_context(Client(address, set_as_default=False, timeout=20))
        except (OSError, ValueError) as error:
            raise ServerError(f"no Dask scheduler answers at {address}") from error

    def _local_cluster(self) -> LocalCluster:
        workers = self._options.workers
        # With Dask's setting, every temporary array goes back to the system, which then takes a
        # third of the time. It must last, as a worker that dies is started again.
        untrimmed = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}
        self._cleanup.enter_context(dask.config.set(untrimmed))
        return LocalCluster(
            n_workers=min(CPU_COUNT, _MAX_DEFAULT_WORKERS) if workers is None else workers or 1,
            threads_per_worker=1,
            processes=workers != 0,
            memory_limit=None,
            host=_LOOPBACK,
            protocol="tcp://",
            dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            # A task's failure is raised here, so the workers need not print it too.
            silence_logs=logging.CRITICAL,
        )

    @property
    def threads(self) -> int:
        return int(sum(self.client.nthreads().values()))

    def submit(self, function: Callable[..., Any], *arguments: Any, priority: int = 0) -> Future:
        with warnings.catch_warnings():
            # Kept events travel with their task on purpose: workers may not share our disk.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(function, *arguments, pure=False, priority=priority)

    @contextmanager
    def sharing(self, value: Any) -> Iterator[Callable[..., Future]]:
        """Gives a `submit` whose functions get `value` as their first argument."""
        name = f"vcb-{uuid.uuid4().hex}"
        plugin = _Shared(value, None if self._is_ours else library_digest())
        self.client.register_plugin(plugin, name=name)
        try:
            yield lambda function, *arguments: self.submit(_with_shared, name, function, *arguments)
        finally:
            if self.client.status == "running":
                with suppress(OSError):  # a worker that has died took its copy with it
                    self.client.unregister_worker_plugin(name)
