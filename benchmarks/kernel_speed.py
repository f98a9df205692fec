"""Each matrix kernel on one core of this processor, in GFLOP/s: python benchmarks/kernel_speed.py"""

import time
import timeit

import torch

from aspectkit.pipeline.encoders._kernels import Int8Matrix, fp32_product, has_int8
from aspectkit.pipeline.runtime._allocator import tune_memory

ROWS, INPUTS, OUTPUTS = 384, 768, 3072


@torch.no_grad()
def main() -> None:
    tune_memory()
    torch.set_num_threads(1)
    layer, rows = torch.nn.Linear(INPUTS, OUTPUTS), torch.randn(ROWS, INPUTS)
    short_rows, short_weights = rows.bfloat16(), layer.weight.bfloat16()
    kernels = {
        "torch's default": lambda: layer(rows),
        "fp32, as chosen here": lambda: fp32_product(layer, rows),
        "bf16": lambda: torch.nn.functional.linear(short_rows, short_weights),
    }
    if has_int8():
        rounded = Int8Matrix(layer.weight, gradients=False)
        kernels["int8, with its rounding"] = lambda: rounded.outputs(rows)
    for name, kernel in kernels.items():
        seconds = min(timeit.repeat(kernel, timer=time.process_time, number=3, repeat=5)) / 3
        print(f"{name}: {2 * ROWS * INPUTS * OUTPUTS / seconds / 1e9:.0f}")


if __name__ == "__main__":
    main()
