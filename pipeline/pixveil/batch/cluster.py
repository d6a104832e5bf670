"""Workers on a Dask cluster. They share storage with this machine, and are sent only names."""

import logging
import math
import queue
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from pixveil.batch.recipe import Recipe
from pixveil.batch.work import Job, Outcome, work
from pixveil.errors import PixveilError, UsageError

log = logging.getLogger("pixveil")

_JOBS_PER_THREAD = 2  # files in hand for a worker thread: one runs while the next is on its way
_MIN_THREADS = 4  # assumed of a smaller cluster, so that workers who join find files waiting
_RECOUNT_SECONDS = 5  # between counts of the cluster's threads, which also notice a lost scheduler


def connect(address: str) -> Any:
    """A Dask client."""
    try:
        import distributed
    except ImportError:
        raise UsageError("--scheduler needs Dask", "pip install 'pixveil[dask]'") from None
    # Dask's own messages come with tracebacks; each failure is reported here in one line.
    for name in ("distributed", "distributed.client", "tornado.application"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    dask: Any = distributed
    try:
        return dask.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise PixveilError(
            f"cannot reach the scheduler at {address}: {error}",
            "check the address, and for tls:// the certificates in Dask's configuration",
        ) from None


class ClusterPool:
    """`jobs` caps the files in hand at once; by default that follows the cluster's size."""

    def __init__(self, recipe: Recipe, address: str, jobs: int | None) -> None:
        self._client = connect(address)
        self._recipe, self._address, self._jobs = recipe.without_secrets(), address, jobs
        self._running: dict[Any, Job] = {}
        self._ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._threads: int | None = None
        self._counted_at = -math.inf

    def has_room(self) -> bool:
        if time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            try:
                threads = sum(self._client.nthreads().values())
            except (OSError, RuntimeError, AttributeError):
                raise self._lost() from None
            if threads == 0 and self._threads != 0:
                log.warning("the cluster has no worker; waiting for one")
            self._threads, self._counted_at = threads, time.monotonic()
        limit = self._jobs or _JOBS_PER_THREAD * max(self._threads or 0, _MIN_THREADS)
        return len(self._running) < limit

    def submit(self, job: Job) -> None:
        if self._client.status != "running":
            raise self._lost()
        future = self._client.submit(partial(work, self._recipe, job), pure=False)
        self._running[future] = job
        future.add_done_callback(self._ended.put)

    def wait(self, progress: Callable[[Job, float], None]) -> tuple[Job, Outcome]:
        from distributed import KilledWorker

        while True:
            try:
                future = self._ended.get(timeout=_RECOUNT_SECONDS)
                break
            except queue.Empty:
                self.has_room()  # It raises if the scheduler is gone.
        job = self._running.pop(future)
        try:
            return job, future.result()
        except KilledWorker:  # Dask has already tried it on several.
            return job, Outcome(error=PixveilError("every worker that took it died"))
        except Exception as error:
            if self._client.status != "running":
                raise self._lost() from None
            failure = PixveilError(f"the cluster failed: {type(error).__name__}: {error}")
            return job, Outcome(error=failure, transient=True)
        finally:
            future.release()

    def close(self) -> None:
        with suppress(OSError, RuntimeError):  # The scheduler may be gone.
            self._client.close()

    def _lost(self) -> PixveilError:
        return PixveilError(
            f"lost the scheduler at {self._address}", "run the same command again to carry on"
        )
