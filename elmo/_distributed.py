"""The processes that `torchrun` starts, which share out each batch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed, nn


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    """Join the others, if `torchrun` started this process. Each takes the GPU of its rank."""
    if not (distributed.is_available() and distributed.is_torchelastic_launched()):
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def rank_and_size() -> tuple[int, int]:
    joined = distributed.is_available() and distributed.is_initialized()
    return (distributed.get_rank(), distributed.get_world_size()) if joined else (0, 1)


def synchronised(model: nn.Module) -> nn.Module:
    """The model, with its gradients averaged over the processes."""
    return model if rank_and_size()[1] == 1 else nn.parallel.DistributedDataParallel(model, broadcast_buffers=False)
