"""Work whose pieces are each too small to share out among cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


def one_core_each(work: Callable[[Item], Result], items: Iterable[Item], device: torch.device) -> list[Result]:
    """On a CPU, each of torch's threads takes whole items."""
    if device.type != "cpu":
        return list(map(work, items))
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(threads, "aspectkit", torch.set_num_threads, (1,))
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
