"""Worker processes on this machine, and how its cores and GPUs are shared among them."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from aspectkit.errors import AspectkitError
from aspectkit.pipeline._allocator import tune_memory


def default_jobs(folds: int, device: torch.device) -> int:
    """One a GPU or a core; or one more where that saves a last round with idle cores, as with five folds on two."""
    if device.type == "cuda":
        return torch.cuda.device_count() if device.index is None else 1
    cores = cpu_count()
    return cores + (folds % cores == 1 and cores > 1)


@contextmanager
def local_workers(jobs: int) -> Iterator[Executor]:
    threads = max(1, torch.get_num_threads() // jobs)
    # loky, unlike multiprocessing, does not run the user's script again in each worker.
    pool = ProcessPoolExecutor(
        jobs,
        initializer=_start_worker,
        initargs=(os.getpid(), threads),
        env=dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(threads)),
    )
    try:
        yield pool
    except BrokenProcessPool:
        raise AspectkitError(
            "a fold's process was killed, perhaps for lack of memory. Run again, with --set jobs=1 if it recurs."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def _start_worker(parent: int, threads: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)  # an orphan would write into the folder of the rerun

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    torch.set_num_threads(threads)
    tune_memory()
    threading.Thread(target=end_with_parent, daemon=True).start()


@contextmanager
def free_gpu(folder: Path, slots: int) -> Iterator[None]:
    """Take the first of `slots` places that no other worker holds, and make its GPU this process's own."""
    with ExitStack() as held:
        for slot in range(slots):
            with suppress(Timeout):
                held.enter_context(FileLock(folder / f".gpu-{slot}.lock", timeout=0))
                torch.cuda.set_device(slot % torch.cuda.device_count())
                break
        yield
