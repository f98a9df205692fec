"""Threads and mixed precision for torch."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


def one_core_each(work: Callable[[Item], Result], items: Iterable[Item], device: torch.device) -> list[Result]:
    """For items that are too small to share out among cores. On a CPU, each of torch's threads takes whole ones."""
    if device.type != "cpu":
        return list(map(work, items))
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(threads, "aspectkit", torch.set_num_threads, (1,))
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def has_bf16(device: torch.device) -> bool:
    """Whether bf16 is done in hardware. Emulated, it is nine times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.backends.mkldnn.is_available() and bool(torch.cpu._is_avx512_bf16_supported())


def mixed_precision(device: torch.device, on_cpu: bool = True) -> torch.autocast:
    """Products in bf16, where that is quicker. The weights stay in fp32."""
    enabled = has_bf16(device) and (on_cpu or device.type != "cpu")
    return torch.autocast(device.type if enabled else "cpu", torch.bfloat16, enabled=enabled)
