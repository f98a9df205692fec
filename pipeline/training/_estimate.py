"""What a run will take, from the arithmetic in it and this machine's rate of matrix multiplication."""

import shutil
import time
from pathlib import Path

import torch

from aspectkit.errors import AspectkitError
from aspectkit.pipeline.models._kinds import kind_of_model
from aspectkit.pipeline.models._model import Workload
from aspectkit.pipeline.runtime._sizing import choose_device, is_chinese
from aspectkit.pipeline.training._cross_validation import CrossValidation
from aspectkit.support._console import note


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


def announce(validation: CrossValidation, predicted: int = 0, cached: int = 0) -> None:
    """Show the estimate, and refuse a disk that is too small. `predicted` and `cached` count test characters."""
    plan, cache = validation.plan, validation.cache
    texts = validation.data.all_text()
    predicted += sum(map(len, validation.valid.texts)) if validation.valid else 0
    characters = (sum(map(len, validation.texts)), sum(map(len, texts)), predicted, cached)
    word = 1.5 if is_chinese(texts) else 5
    words = Workload(*(count / word for count in characters), rate=matmul_rate())  # type: ignore[misc]
    costs = [kind_of_model(job.schema, job.config).cost(job, words) for job in validation.jobs.values()]
    seconds, needed = map(sum, zip(*costs, strict=True))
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
