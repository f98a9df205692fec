"""The settings that `tune` searches in each preset of a network, written as in a `--space` file."""

from typing import Any

Space = dict[str, Any]

_NETWORK: Space = {
    "training.rate": {"low": 7e-4, "high": 5e-3, "log": True},
    "training.weight_decay": {"low": 1e-3, "high": 0.3, "log": True},
    "network.dropout": {"low": 0.05, "high": 0.45},
}
_DECODER: Space = _NETWORK | {
    "loss.cross_entropy": {"low": 0.2, "high": 3.0, "log": True},
    "upsample.copies": [1, 2, 3],
}
_BY_PRESET: dict[str, Space] = {
    "competition": _DECODER,
    "paper": _DECODER,
    "fast": _NETWORK | {"network.hidden": [48, 64, 96]},
    "bert": _NETWORK | {"network.projection": [128, 192, 256]},
    "sgm": _NETWORK | {"sgm.global_embedding": ["learnt", "fixed", "off"]},
    "attentionxml": _NETWORK | {"network.hidden": [64, 96, 128]},
    "rbagc": _NETWORK | {"loss.r_drop": {"low": 0.2, "high": 4.0, "log": True}, "graph.directed": [False, True]},
}


def network_space(preset: str) -> Space:
    return _BY_PRESET.get(preset, _NETWORK)
