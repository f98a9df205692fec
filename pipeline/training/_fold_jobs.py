"""The folds of one member as jobs, which run side by side and are skipped once finished."""

import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, Executor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout

from aspectkit.pipeline.models._model import FOLD_RECORD, Fold, Learner, Recipe
from aspectkit.pipeline.runtime._allocator import release_memory
from aspectkit.pipeline.runtime._cluster import Cluster
from aspectkit.pipeline.runtime._sizing import choose_device
from aspectkit.pipeline.runtime._workers import LocalWorkers, cores
from aspectkit.support._console import note, progress
from aspectkit.support._storage import read_arrays, read_record, write_arrays, write_record

_SCORES, _PROGRESS = "held_out.npz", ".progress"
Pending = tuple[Fold, Path]


@dataclass(frozen=True)
class FoldResult:
    key: str
    folder: Path
    scores: np.ndarray  # of the held-out rows
    curve: list[Any]


class _OutOfTime(Exception):
    pass


def run_folds(recipe: Recipe, folds: Mapping[int, Fold], root: Path, deadline: float) -> dict[int, FoldResult]:
    """The finished folds by number. Past the deadline, the others stop as soon as there is one."""
    every = {number: (fold, root / f"fold-{number}") for number, fold in folds.items()}
    pending = [(fold, place) for fold, place in every.values() if not is_finished(fold.key, place)]
    if len(pending) < len(folds):
        note(f"{root.name}: {len(folds) - len(pending)} of {len(folds)} folds are already finished")
    if pending:
        root.mkdir(parents=True, exist_ok=True)
        with suppress(_OutOfTime), progress(f"{root.name}, {len(pending)} fold(s)", len(pending)) as show:

            def report(done: float) -> None:
                if time.monotonic() > deadline and any(is_finished(fold.key, place) for fold, place in every.values()):
                    raise _OutOfTime
                show(done)

            _fit_all(recipe, pending, report)
    return {
        number: FoldResult(fold.key, place, read_arrays(place / _SCORES)["scores"], _record(place)["curve"])
        for number, (fold, place) in every.items()
        if is_finished(fold.key, place)
    }


def _record(folder: Path) -> dict[str, Any]:
    return read_record(folder / FOLD_RECORD, "fold")


def is_finished(key: str, folder: Path) -> bool:
    return (folder / FOLD_RECORD).is_file() and _record(folder)["key"] == key


@contextmanager
def fitting(key: str, settings: dict[str, Any], folder: Path) -> Iterator[list[Any]]:
    """Yields a list for the training curve. The folder counts as finished once the block ends well."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / FOLD_RECORD).unlink(missing_ok=True)
    curve: list[Any] = []
    yield curve
    write_record(folder / FOLD_RECORD, "fold", {"key": key, "settings": settings, "curve": curve})
    for checkpoint in folder.glob("checkpoint*.safetensors"):
        checkpoint.unlink()


def _fit(learner: Learner, fold: Fold, folder: Path, report: Callable[[float], None]) -> None:
    with fitting(fold.key, fold.settings, folder) as curve:
        scores, curve[:] = learner.fit(fold, folder, report)
        write_arrays(folder / _SCORES, rows=fold.held, scores=scores)


def _default_jobs(folds: int, device: torch.device) -> int:
    """One a GPU or a core; or one more where that saves a last round with idle cores, as with five folds on two."""
    if device.type == "cuda":
        return torch.cuda.device_count() if device.index is None else 1
    return (count := cores()) + (folds % count == 1 and count > 1)


def _fit_all(recipe: Recipe, pending: list[Pending], report: Callable[[float], None]) -> None:
    config, learner = recipe.config, recipe.learner
    # The last digits of a result depend on the number of threads, so that must not depend on how many folds are left.
    count = config.folds.count
    asked = config.device if recipe.uses_gpu else "cpu"
    device = choose_device(asked)
    gpu = device.type == "cuda"
    if config.cluster:
        with Cluster(config.cluster, pending[0][1].parent, asked, min(config.jobs or count, count)) as cluster:
            _side_by_side(cluster, learner, pending, 0, report)
    elif (jobs := min(config.jobs or _default_jobs(count, device), count)) > 1:
        release_memory()
        with LocalWorkers(jobs, max(1, cores() // jobs)) as pool:
            _side_by_side(pool, learner, pending, jobs if gpu and device.index is None else 0, report)
    else:
        for done, (fold, folder) in enumerate(pending):
            _fit(learner, fold, folder, lambda share, done=done: report(done + share))  # type: ignore[misc]


def _side_by_side(
    pool: Executor, learner: Learner, pending: list[Pending], gpu_slots: int, report: Callable[[float], None]
) -> None:
    # Each worker writes the share that it has done into its own cell of this file.
    board = pending[0][1].parent / _PROGRESS
    board.write_bytes(np.zeros(len(pending)).tobytes())
    try:
        waiting = {pool.submit(_work, learner, *job, board, cell, gpu_slots) for cell, job in enumerate(pending)}
        while waiting:
            report(float(np.fromfile(board).sum()))
            finished, waiting = wait(waiting, timeout=1, return_when=FIRST_EXCEPTION)
            for future in finished:
                future.result()
    finally:
        with suppress(OSError):  # on Windows, while a worker that is being stopped has it open
            board.unlink()


def _work(learner: Learner, fold: Fold, folder: Path, board: Path, cell: int, gpu_slots: int) -> None:
    with board.open("r+b", buffering=0) as file, _free_gpu(folder.parent, gpu_slots):

        def report(share: float) -> None:
            file.seek(8 * cell)
            file.write(np.float64(share).tobytes())

        _fit(learner, fold, folder, report)


@contextmanager
def _free_gpu(folder: Path, slots: int) -> Iterator[None]:
    """Take the first of `slots` places that no other worker holds, and make its GPU this process's own."""
    with ExitStack() as held:
        for slot in range(slots):
            with suppress(Timeout):
                held.enter_context(FileLock(folder / f".gpu-{slot}.lock", timeout=0))
                torch.cuda.set_device(slot % torch.cuda.device_count())
                break
        yield
