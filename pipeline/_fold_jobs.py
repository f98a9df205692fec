"""Runs the folds of one model side by side, and skips those that are finished."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from aspectkit.errors import AspectkitError
from aspectkit.features._console import note, progress
from aspectkit.features._storage import read_arrays, read_record, write_arrays, write_record
from aspectkit.pipeline._allocator import tune_memory
from aspectkit.pipeline.models._model import Fold, Learner

_RECORD, _SCORES, _PROGRESS = "fold.json", "held_out.npz", ".progress"


@dataclass(frozen=True)
class FoldResult:
    folder: Path
    scores: np.ndarray  # of the held-out rows
    curve: list[Any]


def default_jobs(folds: int) -> int:
    """One a core, or one more where that saves a last round with idle cores: five folds on two go as three and two."""
    cores = cpu_count()
    return min(folds, cores + (folds % cores == 1 and cores > 1))


def run_folds(name: str, learner: Learner, folds: Sequence[Fold], root: Path, jobs: int) -> list[FoldResult]:
    folders = [root / f"fold-{number}" for number in range(len(folds))]
    pending = [(fold, folder) for fold, folder in zip(folds, folders, strict=True) if not _finished(fold, folder)]
    if len(pending) < len(folds):
        note(f"{name}: {len(folds) - len(pending)} of {len(folds)} folds are already finished")
    # The last digits of a result depend on the number of threads, so that must not depend on how many folds are left.
    threads = max(1, torch.get_num_threads() // jobs)
    if pending:
        with progress(f"{name}, {len(pending)} fold(s)", len(pending)) as report:
            (_in_turn if jobs == 1 else _side_by_side)(learner, pending, jobs, threads, report)
    return [
        FoldResult(folder, read_arrays(folder / _SCORES)["scores"], read_record(folder / _RECORD, "fold")["curve"])
        for folder in folders
    ]


def _finished(fold: Fold, folder: Path) -> bool:
    return (folder / _RECORD).is_file() and read_record(folder / _RECORD, "fold")["key"] == fold.key


def _fit(learner: Learner, fold: Fold, folder: Path, report: Callable[[float], None]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _RECORD).unlink(missing_ok=True)
    scores, curve = learner.fit(fold, folder, report)
    write_arrays(folder / _SCORES, rows=fold.held, scores=scores)
    write_record(folder / _RECORD, "fold", {"key": fold.key, "curve": curve})
    (folder / "checkpoint.safetensors").unlink(missing_ok=True)


def _in_turn(
    learner: Learner, pending: list[tuple[Fold, Path]], jobs: int, threads: int, report: Callable[[float], None]
) -> None:
    for done, (fold, folder) in enumerate(pending):
        _fit(learner, fold, folder, lambda share, done=done: report(done + share))  # type: ignore[misc]


def _side_by_side(
    learner: Learner, pending: list[tuple[Fold, Path]], jobs: int, threads: int, report: Callable[[float], None]
) -> None:
    # Each worker writes the share that it has done into its own cell of this file.
    board = pending[0][1].parent / _PROGRESS
    board.parent.mkdir(parents=True, exist_ok=True)
    board.write_bytes(np.zeros(len(pending)).tobytes())
    # loky, unlike multiprocessing, does not run the user's script again in each worker.
    pool = ProcessPoolExecutor(
        min(jobs, len(pending)),
        initializer=_start_worker,
        initargs=(os.getpid(), threads),
        env=dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(threads)),
    )
    try:
        waiting = {pool.submit(_work, learner, *job, board, cell) for cell, job in enumerate(pending)}
        while waiting:
            finished, waiting = wait(waiting, timeout=1, return_when=FIRST_EXCEPTION)
            for future in finished:
                future.result()
            report(float(np.fromfile(board).sum()))
    except BrokenProcessPool:
        raise AspectkitError(
            "a fold's process was killed, perhaps for lack of memory. Run again, with --set jobs=1 if it recurs."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)
        board.unlink(missing_ok=True)


def _start_worker(parent: int, threads: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)  # an orphan would write into the folder of the rerun

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    torch.set_num_threads(threads)
    tune_memory()
    threading.Thread(target=end_with_parent, daemon=True).start()


def _work(learner: Learner, fold: Fold, folder: Path, board: Path, cell: int) -> None:
    shares = np.memmap(board, dtype=np.float64, mode="r+")
    _fit(learner, fold, folder, lambda share: shares.__setitem__(cell, share))
