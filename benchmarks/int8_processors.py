"""How many of `bert`'s labels change between instruction sets: python benchmarks/int8_processors.py [MODEL [REVIEWS]]

A frozen encoder runs in torch's int8, whose kernels differ by processor. This labels the same reviews with every
kernel held to AVX2, and with the best that this processor has.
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

AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


def label(model: str, reviews: str, out: str) -> None:
    predictions = read_system(Path(model), "cpu").predict(read_unlabelled(TEST_A, Data())[: int(reviews)])
    np.savez(out, **predictions.to_arrays())


def main(model: str = str(WORK / "bert"), reviews: str = "500") -> None:
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for number, limits in enumerate(({}, AVX2)):
            out = Path(folder, f"{number}.npz")
            subprocess.run(
                [sys.executable, __file__, "--label", model, reviews, out], env=os.environ | limits, check=True
            )
            results.append(dict(np.load(out)))
    best, avx2 = results
    changed = best["labels"] != avx2["labels"]
    print(f"{torch.backends.cpu.get_cpu_capability()} against AVX2")
    print(f"Labels that change: {changed.sum()} of {changed.size:,} ({changed.mean():.2%})")
    print(f"Largest change of a probability: {np.abs(best['probabilities'] - avx2['probabilities']).max():.3f}")


if __name__ == "__main__":
    label(*sys.argv[2:]) if sys.argv[1:2] == ["--label"] else main(*sys.argv[1:])
