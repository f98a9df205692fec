"""Work on a Ray cluster whose nodes all have aspectkit, and see the user's folders under the same paths."""

import logging
import os
import platform
import socket
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from aspectkit.errors import AspectkitError, InputError
from aspectkit.pipeline.runtime._allocator import tune_memory
from aspectkit.pipeline.runtime._workers import LocalWorkers
from aspectkit.support._console import silenced
from aspectkit.support._extras import require

_RETRIES = 3  # of a task whose process or node has died
Kept = TypeVar("Kept")
Sent = TypeVar("Sent")
Result = TypeVar("Result")


def connect(address: str) -> Any:
    """Returns the `ray` module."""
    ray = require("ray", "ray")
    if not ray.is_initialized():
        try:
            if address != "auto":  # Ray itself would go on trying for minutes
                place = urlsplit(address if "://" in address else f"//{address}")
                if not place.port:
                    raise ValueError("give it as HOST:PORT, or auto")
                socket.create_connection((place.hostname, place.port), 10).close()
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"cluster {address}: no Ray cluster answers ({error}).") from None
    return ray


def _on_node(folder: Path, shared: Path, gpu: bool, work: Callable[..., Any], *arguments: Any) -> Any:
    if not (folder / shared).exists():
        raise InputError(f"{folder / shared}: the node {platform.node()} does not see this. Use a shared file system.")
    os.chdir(folder if folder.is_dir() else folder.anchor)
    if not gpu:  # Ray no longer hides the GPUs from a task that has asked for none
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    tune_memory()
    with silenced():
        return work(*arguments)


class Cluster(ThreadPoolExecutor):
    """Each thread waits for one task on the cluster. `shared` is a path that the tasks need.

    The cluster's cores are shared out among `jobs` tasks, or one to a task. Ray sets OMP_NUM_THREADS to match. With
    the `device` auto, the nodes' GPUs are used if they have any, whatever this machine has. Ray ends a GPU worker
    after each task; `keep_workers` is for tasks that share a loaded model.
    """

    def __init__(
        self, address: str, shared: Path, device: str, jobs: int | None = None, keep_workers: bool = False
    ) -> None:
        self._ray, self._shared = connect(address), shared
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        self._gpu = gpu = any(node.get("GPU") for node in nodes) if device == "auto" else device != "cpu"
        cores = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1 and (node.get("GPU") or not gpu)]
        if not cores:
            raise InputError(f"cluster {address}: no node offers {'a GPU' if gpu else 'a core'}.")
        self.slots = jobs or (int(sum(node.get("GPU", 0) for node in nodes)) if gpu else sum(cores))
        threads = max(1, min(*cores, sum(cores) // self.slots))
        options = {"num_cpus": threads, "num_gpus": int(gpu), "max_retries": _RETRIES}
        self._task = self._ray.remote(**options, max_calls=int(gpu and not keep_workers))(_on_node)
        self._running: set[Any] = set()
        super().__init__(self.slots)

    def _result(self, task: Any) -> Any:
        try:
            return self._ray.get(task)
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except self._ray.exceptions.RayError as error:
            raise AspectkitError(f"the cluster lost a task for good ({type(error).__name__}). Run again.") from None
        finally:
            self._running.discard(task)

    def submit(self, work: Callable[..., Any], /, *arguments: Any) -> Future:  # type: ignore[override]
        task = self._task.remote(Path.cwd(), self._shared, self._gpu, work, *arguments)
        self._running.add(task)
        return super().submit(self._result, task)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        for task in list(self._running):
            self._ray.cancel(task, force=True)
        super().shutdown(wait, cancel_futures=cancel_futures)


def in_order(
    work: Callable[[Sent], Result], items: Iterable[tuple[Kept, Sent]], pool: Cluster | LocalWorkers | None
) -> Generator[tuple[Kept, Result], None, None]:
    """`work` on the second half of each item, here or in the pool. Items are drawn only as there is room."""
    if pool is None:
        yield from ((kept, work(sent)) for kept, sent in items)
        return
    waiting: deque[tuple[Kept, Future]] = deque()
    for kept, sent in items:
        waiting.append((kept, pool.submit(work, sent)))
        if len(waiting) == pool.slots:
            oldest, future = waiting.popleft()
            yield oldest, future.result()
    yield from ((kept, future.result()) for kept, future in waiting)
