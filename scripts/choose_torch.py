"""Prints which build of torch suits this machine, and about how large it is: `cpu 0.2 GB`.

It runs before anything is installed, and so uses the standard library alone. TORCH_BUILD overrides the choice.
"""

import os
import platform
import subprocess
import sys

SIZES = {"cpu": "0.2 GB", "pypi": "0.1 GB"}
CUDA_SIZE = "3 GB"


def cards() -> list[tuple[float, int]]:
    """Each NVIDIA card's compute capability, and its driver's major version."""
    query = ["nvidia-smi", "--query-gpu=compute_cap,driver_version", "--format=csv,noheader"]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout.splitlines()
        return [(float(line.split(",")[0]), int(line.split(",")[1].split(".")[0])) for line in lines]
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        return []


def build(system: str, machine: str, cards: list[tuple[float, int]]) -> str:
    if system == "Darwin":
        if machine != "arm64":
            sys.exit("torch has no build for Intel Macs. On Apple silicon, use a Python that is built for arm64.")
        return "pypi"
    if not cards:
        return "cpu"
    # CUDA 13 needs a Turing card or later, and driver 580.
    return "cu130" if all(capability >= 7.5 and driver >= 580 for capability, driver in cards) else "cu126"


if __name__ == "__main__":
    chosen = os.environ.get("TORCH_BUILD") or build(platform.system(), platform.machine(), cards())
    print(chosen, SIZES.get(chosen, CUDA_SIZE))
