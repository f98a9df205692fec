"""Weights and training checkpoints, as safetensors files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from aspectkit.errors import InputError
from aspectkit.support._storage import check_stamp, new_file, stamp

Weights = dict[str, Tensor]


def write_weights(path: Path, weights: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in weights.items()}
    with new_file(path) as draft:
        draft.write_bytes(save(tensors, metadata))


def read_weights(path: Path) -> Weights:
    """Read, not mapped: Windows could not replace a model while it was loaded."""
    try:
        return load_file(path, backend="pread")
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path}: missing or damaged ({error}).") from None


def write_checkpoint(
    path: Path, key: str, groups: Mapping[str, Mapping[str, Tensor]], optimiser: torch.optim.Optimizer, state: Any
) -> None:
    """`key` names the job, `groups` are sets of weights, and `state` is anything else that JSON can write."""
    tensors = {f"{group}/{name}": tensor for group, weights in groups.items() for name, tensor in weights.items()}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in moments.items()}
    write_weights(path, tensors, {"record": json.dumps(stamp("checkpoint") | {"key": key, "state": state})})


def read_checkpoint(path: Path, key: str, optimiser: torch.optim.Optimizer) -> tuple[dict[str, Weights], Any] | None:
    """Restore the optimiser and return the groups and the state, unless the file is absent or another job's."""
    try:
        with safe_open(path, "pt") as file:
            record = check_stamp(json.loads(file.metadata()["record"]), "checkpoint", path)
    except (OSError, SafetensorError):
        return None
    if record["key"] != key:
        return None
    groups: dict[str, Weights] = {}
    for full_name, tensor in read_weights(path).items():
        group, _, name = full_name.partition("/")
        groups.setdefault(group, {})[name] = tensor.clone()
    moments: dict[int, Weights] = {}
    for full_name, tensor in groups.pop("optimiser", {}).items():
        index, _, name = full_name.partition("/")
        moments.setdefault(int(index), {})[name] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    return groups, record["state"]
