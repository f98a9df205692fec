"""A biLM on disk."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from aspectkit.elmo._allennlp import read_allennlp
from aspectkit.elmo._bilm import BiLM
from aspectkit.elmo._options import Options
from aspectkit.errors import InputError
from aspectkit.support._storage import read_record, write_record
from aspectkit.support._tensors import read_weights, write_weights

RECORD = "elmo.json"
_WEIGHTS = "elmo.safetensors"


def write_bilm(model: BiLM, folder: Path, **history: Any) -> None:
    (folder / RECORD).unlink(missing_ok=True)
    write_weights(folder / _WEIGHTS, model.state_dict())
    write_record(folder / RECORD, "elmo", {"options": asdict(model.options), **history})


def read_bilm(folder: Path) -> BiLM:
    options = read_record(folder / RECORD, "elmo")["options"]
    weights = read_weights(folder / _WEIGHTS)
    model = BiLM(Options(**options | {"filters": tuple(map(tuple, options["filters"]))}), weights.get("known"))
    model.load_state_dict(weights)
    return model.eval()


def open_bilm(folder: Path) -> BiLM:
    """From our own folder, from AllenNLP's, or from a saved model that holds one ELMo."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. An ELMo folder comes from `aspectkit elmo pretrain` or AllenNLP.")
    records = [*folder.glob(RECORD), *folder.glob(f"members/*/{RECORD}")]
    return read_bilm(records[0].parent) if len(records) == 1 else read_allennlp(folder)
