"""Memory and thread settings for the processes that aspectkit owns. A program that imports it keeps its own."""

import ctypes
import gc
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LEFT_TO_US = [name for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY") if name not in os.environ]


def keep_kernels(count: int) -> None:
    """torch keeps a compiled LSTM kernel for each of the last 1,024 shapes of batch, which comes to over a gigabyte."""
    os.environ.update(dict.fromkeys(_LEFT_TO_US, str(count)))


def tune_memory() -> None:
    keep_kernels(256)
    # torch's threads spin while they wait for each other, which beside a busy program wastes most of their time.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
        os.environ.setdefault("KMP_BLOCKTIME", "1")
    # glibc hands each batch's tensors back to the system, and faulting them in again slows every step.
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        library.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def release_memory() -> None:
    """Hands what has been freed back to the system, for other processes to use."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
