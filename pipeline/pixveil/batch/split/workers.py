"""Runs the searches of pieces: in processes on this machine, or on a Dask cluster."""

import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, Protocol

from pixveil.batch.cluster import connect
from pixveil.batch.split.search import Result, Task, search_piece
from pixveil.errors import PixveilError
from pixveil.system.processes import Child


class Pending(Protocol):
    def done(self) -> bool: ...
    def result(self) -> Result: ...


class Workers(Protocol):
    count: int

    def submit(self, task: Task) -> Pending:
        """Tasks start in the order in which they are submitted."""

    def close(self) -> None:
        """Abandons what is still running."""


class LocalWorkers:
    def __init__(self, count: int) -> None:
        self.count = count
        self._children: list[Child] = []
        self._idle: queue.SimpleQueue[Child] = queue.SimpleQueue()
        self._waiters = ThreadPoolExecutor(count, "pixveil-piece")

    def submit(self, task: Task) -> Pending:
        if len(self._children) < self.count:
            self._children.append(Child(_serve))
            self._idle.put(self._children[-1])
        return self._waiters.submit(self._run, task)

    def close(self) -> None:
        for child in self._children:
            child.kill()
        self._waiters.shutdown(cancel_futures=True)
        for child in self._children:
            child.close()

    def _run(self, task: Task) -> Result:
        child = self._idle.get()
        try:
            child.pipe.send(task)
            result: Result = child.pipe.recv()
        except (EOFError, OSError):
            hint = "if memory ran out, use fewer --jobs"
            return Result(error=PixveilError(f"a worker ended ({child.close()})", hint))
        finally:
            self._idle.put(child)
        return result


def _serve(pipe: Connection) -> None:
    while True:
        pipe.send(search_piece(pipe.recv()))


class ClusterWorkers:
    """Dask gives a dead worker's piece to another."""

    def __init__(self, address: str, count: int | None) -> None:
        self._client = connect(address)
        self._submitted = 0
        threads = sum(self._client.nthreads().values())
        if not threads:
            self.close()
            raise PixveilError(f"the cluster at {address} has no worker", "start one first")
        self.count = count or threads

    def submit(self, task: Task) -> Pending:
        if self._client.status != "running":
            raise PixveilError("lost the scheduler")
        self._submitted += 1
        search = partial(search_piece, task)
        return _OnCluster(self._client.submit(search, pure=False, priority=-self._submitted))

    def close(self) -> None:
        with suppress(OSError, RuntimeError):  # The scheduler may be gone.
            self._client.close()


class _OnCluster:
    def __init__(self, future: Any) -> None:
        self._future = future

    def done(self) -> bool:
        return bool(self._future.done())

    def result(self) -> Result:
        try:
            result: Result = self._future.result()
        except Exception as error:  # The scheduler is lost, or every worker that took it died.
            raise PixveilError(f"the cluster failed: {type(error).__name__}: {error}") from None
        return result
