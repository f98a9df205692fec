"""AllenNLP's ELMo files: `options.json` and an HDF5 file of weights."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from torch import Tensor

from aspectkit.elmo._bilm import BiLM
from aspectkit.elmo._characters import CHARACTERS, IDS_PER_WORD
from aspectkit.elmo._options import Options
from aspectkit.errors import InputError
from aspectkit.support._storage import read_json, write_json

WEIGHTS_FILE = "lm_weights.hdf5"
_NO_CLIP = 1e6


def _swap_gates(gates: Tensor) -> Tensor:
    """Between torch's order (input, forget, candidate, output) and the file's (input, candidate, forget, output)."""
    first, second, third, fourth = gates.chunk(4)
    return torch.cat([first, third, second, fourth])


def _forget_bias(cell: int) -> Tensor:
    """What readers of the file add to the bias, in torch's order."""
    return torch.tensor([0.0, 1.0, 0.0, 0.0]).repeat_interleave(cell)


def _dense_layers(options: Options) -> Iterator[tuple[str, str, str]]:
    """Our name for each linear layer of the character encoder, and the file's names for its weight and bias."""
    for index in range(len(options.filters)):
        yield f"characters.filters.{index}", f"CNN/W_cnn_{index}", f"CNN/b_cnn_{index}"
    for index in range(options.highways):
        for part in ("transform", "carry"):
            yield f"characters.highways.{index}.{part}", f"CNN_high_{index}/W_{part}", f"CNN_high_{index}/b_{part}"
    yield "characters.projection", "CNN_proj/W_proj", "CNN_proj/b_proj"


def _lstms(options: Options) -> Iterator[tuple[str, str]]:
    for direction in range(2):
        for depth in range(options.layers):
            yield f"directions.{direction}.{depth}", f"RNN_{direction}/RNN/MultiRNNCell/Cell{depth}/LSTMCell"


def _only(folder: Path, *patterns: str) -> Path:
    found = sorted(path for pattern in patterns for path in folder.glob(pattern))
    if len(found) != 1:
        raise InputError(f"{folder}: an AllenNLP ELMo folder has one {patterns[0]} file, and this has {len(found)}.")
    return found[0]


def read_allennlp(folder: Path) -> BiLM:
    options_file, weights_file = _only(folder, "*options.json"), _only(folder, "*.hdf5", "*.h5")
    settings = read_json(options_file)
    try:
        with h5py.File(weights_file, "r") as file:
            return _build(settings, lambda name: torch.from_numpy(np.asarray(file[name], dtype=np.float32)))
    except (OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{weights_file}: damaged, or does not fit {options_file.name} ({error}).") from None


def _build(settings: dict[str, Any], read: Callable[[str], Tensor]) -> BiLM:
    lstm, cnn = settings["lstm"], settings["char_cnn"]
    if cnn["max_characters_per_token"] != IDS_PER_WORD or not lstm["use_skip_connections"]:
        raise ValueError("like AllenNLP, aspectkit needs 50 characters a token and skip connections")
    options = Options(
        width=lstm["projection_dim"],
        cell=lstm["dim"],
        filters=tuple((width, count) for width, count in cnn["filters"]),
        highways=cnn["n_highway"],
        layers=lstm["n_layers"],
        character_width=cnn["embedding"]["dim"],
        cell_clip=lstm["cell_clip"] or _NO_CLIP,
        projection_clip=lstm["proj_clip"] or _NO_CLIP,
        activation=cnn["activation"],
    )
    weights = {"characters.embedding.weight": torch.nn.functional.pad(read("char_embed"), (0, 0, 1, 0))}
    for ours, weight, bias in _dense_layers(options):
        weights |= {f"{ours}.weight": read(weight).flatten(0, -2).T, f"{ours}.bias": read(bias)}
    for ours, theirs in _lstms(options):
        inputs, recurrent = _swap_gates(read(f"{theirs}/W_0").T).chunk(2, 1)
        weights |= {
            f"{ours}.input.weight": inputs,
            f"{ours}.input.bias": _swap_gates(read(f"{theirs}/B")) + _forget_bias(options.cell),
            f"{ours}.recurrent.weight": recurrent,
            f"{ours}.projection.weight": read(f"{theirs}/W_P_0").T,
        }
    model = BiLM(options)
    model.load_state_dict(weights)
    return model.eval()


def write_allennlp(model: BiLM, folder: Path) -> None:
    options, weights = model.options, {name: tensor.cpu() for name, tensor in model.state_dict().items()}
    arrays = {"char_embed": weights["characters.embedding.weight"][1:]}
    for ours, weight, bias in _dense_layers(options):
        matrix = weights[f"{ours}.weight"].T
        if weight.startswith("CNN/"):
            matrix = matrix.reshape(1, -1, options.character_width, matrix.shape[1])
        arrays |= {weight: matrix, bias: weights[f"{ours}.bias"]}
    for ours, theirs in _lstms(options):
        if options.projected:
            matrices = [weights[f"{ours}.input.weight"], weights[f"{ours}.recurrent.weight"]]
            biases, projection = weights[f"{ours}.input.bias"], weights[f"{ours}.projection.weight"].T
        else:
            matrices = [weights[f"{ours}.weight_ih_l0"], weights[f"{ours}.weight_hh_l0"]]
            biases, projection = weights[f"{ours}.bias_ih_l0"] + weights[f"{ours}.bias_hh_l0"], torch.eye(options.cell)
        arrays |= {
            f"{theirs}/W_0": _swap_gates(torch.cat(matrices, 1)).T,
            f"{theirs}/B": _swap_gates(biases - _forget_bias(options.cell)),
            f"{theirs}/W_P_0": projection,
        }
    with h5py.File(folder / WEIGHTS_FILE, "w") as file:
        for name, array in arrays.items():
            file[name] = array.contiguous().numpy()
    lstm = {
        "dim": options.cell,
        "projection_dim": options.width,
        "n_layers": options.layers,
        "cell_clip": options.cell_clip if options.projected else _NO_CLIP,
        "proj_clip": options.projection_clip if options.projected else _NO_CLIP,
        "use_skip_connections": True,
    }
    cnn = {
        "embedding": {"dim": options.character_width},
        "filters": options.filters,
        "n_highway": options.highways,
        "n_characters": CHARACTERS,
        "max_characters_per_token": IDS_PER_WORD,
        "activation": options.activation,
    }
    write_json(folder / "options.json", {"lstm": lstm, "char_cnn": cnn})
