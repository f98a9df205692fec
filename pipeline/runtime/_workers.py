"""Worker processes on this machine. Nothing here imports torch."""

import os
import signal
import threading
import time
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress

import psutil
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from aspectkit.errors import AspectkitError
from aspectkit.pipeline.runtime._allocator import tune_memory


def cores() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() and int(limit) else cpu_count()


class LocalWorkers(ProcessPoolExecutor):
    """loky's, which unlike multiprocessing's does not run the user's script again in each worker."""

    def __init__(self, jobs: int, threads: int) -> None:
        limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))
        super().__init__(jobs, initializer=_start_worker, initargs=(os.getpid(),), env=limits)
        self.slots = 2 * jobs  # so that a worker finds its next task waiting

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self.shutdown(kill_workers=True)
        if isinstance(error, BrokenProcessPool):
            raise AspectkitError(
                "a worker was killed, perhaps for lack of memory. Run again; if it recurs, train with --set jobs=1, "
                "or predict under OMP_NUM_THREADS=1."
            ) from None


def _end_with(parent: int) -> None:
    """An orphan would write into the folder of the rerun. On Windows it keeps its parent's id, so that is no test."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    tune_memory()
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
