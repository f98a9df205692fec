"""The estimate of a run's time and disk, from the arithmetic in it and this machine's rate of matrix multiplication."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from aspectkit.errors import AspectkitError
from aspectkit.features.text._language import CHINESE, language_of
from aspectkit.pipeline.encoders._cost import count_pieces
from aspectkit.pipeline.models._kinds import kind_of_model
from aspectkit.pipeline.models._model import Job, Workload
from aspectkit.pipeline.reader._network import reading_seconds
from aspectkit.pipeline.runtime._sizing import choose_device
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.support._console import note

MOST_CACHED_CHARACTERS = 7_000_000  # the vectors of a larger test file would fill the disk to be read once


def matmul_rate() -> float:
    """Operations a second, in fp32 on all threads."""
    matrix, times = torch.ones(768, 768), []
    for _ in range(8):
        began = time.perf_counter()
        torch.mm(matrix, matrix)
        times.append(time.perf_counter() - began)
    return 2 * 768**3 / min(times)


def _free_space(folder: Path) -> int:
    """With the vectors that an earlier run has cached there, which need no room again."""
    existing = next(place for place in (folder.resolve(), *folder.resolve().parents) if place.exists())
    return shutil.disk_usage(existing).free + sum(file.stat().st_size for file in folder.glob("*-vectors-*/*.npy"))


def show_estimate(plan: Plan, jobs: Sequence[Job], predicted: Sequence[int]) -> None:
    """Also refuses a disk that is too small. `predicted` has the characters of each file that will be labelled."""
    texts, cache = jobs[0].all_text, jobs[0].cache
    cached = sum(count for count in predicted if count <= MOST_CACHED_CHARACTERS)
    characters = (sum(map(len, jobs[0].texts)), sum(map(len, texts)), sum(predicted), cached)
    word = 1.5 if language_of(texts) == CHINESE else 5  # characters
    words = Workload(*(count / word for count in characters), rate=matmul_rate())  # type: ignore[misc]
    costs = [kind_of_model(job.schema, job.config).cost(job, words) for job in jobs]
    seconds, needed = np.sum(costs, 0).tolist()
    if plan.teacher == "reader":  # it reads the rows, and then passages of them
        seconds += reading_seconds(2 * count_pieces(jobs[0].texts))
    duration = f"{seconds / 3600:.1f} hours" if seconds > 7200 else f"{max(seconds / 60, 1):.0f} min"
    elsewhere = plan.config.cluster or choose_device(plan.config.device).type == "cuda"
    scope = " on this machine's CPU alone" if elsewhere else ""
    scope += ", besides the teacher" if plan.config.distil.teacher else ""
    note(f"Estimate, if nothing is finished yet: about {duration}{scope}, and {needed / 1e9 + 0.1:.1f} GB of disk")
    if needed > (free := _free_space(cache)):
        raise AspectkitError(
            f"{cache}: this needs about {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free. "
            "Free some space, or put --cache on another disk."
        )
