"""How many of `bert`'s labels change between instruction sets: python benchmarks/int8_processors.py [MODEL [REVIEWS]]

Without `bert.exact`, a frozen encoder predicts in torch's int8, whose kernels differ by processor. This labels the same
reviews with the best kernels that this processor has, and with those of older ones. The int8 products need AVX2.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from common import TEST_A, WORK

from aspectkit.pipeline.data._loading import read_unlabelled
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.system._saved_model import read_system

LIMITS = {
    "AVX2": {
        "ATEN_CPU_CAPABILITY": "avx2",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",
    },
    "SSE4 around the int8 products": {
        "ATEN_CPU_CAPABILITY": "default",
        "MKL_ENABLE_INSTRUCTIONS": "SSE4_2",
        "ONEDNN_MAX_CPU_ISA": "SSE41",
    },
}


def label(model: str, reviews: str, out: str) -> None:
    predictions = read_system(Path(model), "cpu").predict(read_unlabelled(TEST_A, Data())[: int(reviews)])
    np.savez(out, **predictions.to_arrays())


def labelled_under(limits: dict[str, str], model: str, reviews: str) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "labels.npz")
        subprocess.run([sys.executable, __file__, "--label", model, reviews, out], env=os.environ | limits, check=True)
        return dict(np.load(out))


def main(model: str = str(WORK / "bert"), reviews: str = "500") -> None:
    own = torch.backends.cpu.get_cpu_capability()
    best = labelled_under({}, model, reviews)
    print(f"| {own} against | Labels that change | Largest change of a probability |\n|---|---|---|")
    for name, limits in LIMITS.items():
        if name != own:
            limited = labelled_under(limits, model, reviews)
            changed = best["labels"] != limited["labels"]
            gap = np.abs(best["probabilities"] - limited["probabilities"]).max()
            print(f"| {name} | {changed.sum()} of {changed.size:,} ({changed.mean():.2%}) | {gap:.3f} |", flush=True)


if __name__ == "__main__":
    label(*sys.argv[2:]) if sys.argv[1:2] == ["--label"] else main(*sys.argv[1:])
