"""`aspectkit export`: a copy of a saved model that predicts without torch, on ONNX Runtime."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import AspectkitError, InputError
from aspectkit.features.tables._decoding import read_lines
from aspectkit.pipeline.commands._export_reader import write_reader
from aspectkit.pipeline.data._data_folder import SAMPLE
from aspectkit.pipeline.models._model import Model
from aspectkit.pipeline.models.aspects._clause_model import WEIGHTS
from aspectkit.pipeline.models.aspects._finetuned import FinetunedModel
from aspectkit.pipeline.models.aspects._neural import NeuralModel
from aspectkit.pipeline.models.onnx._exported import RECORD, TOKENIZER, ExportedModel
from aspectkit.pipeline.models.onnx._writing import write_finetuned, write_neural
from aspectkit.pipeline.reader._exported import ExportedNetwork
from aspectkit.pipeline.reader._model import ReaderModel
from aspectkit.pipeline.system._manifest import read_manifest, write_manifest
from aspectkit.pipeline.system._saved_model import find_model, model_output, read_aspect_system, read_diagnostics
from aspectkit.pipeline.system._system import System
from aspectkit.pipeline.tasks._held_out import ARRAYS, DIAGNOSTICS
from aspectkit.support._console import note
from aspectkit.support._storage import write_record

_EXAMPLES = 8
_MOST_DRIFT = 0.03  # of a probability, on average
_ENGLISH = [
    "The soup was cold, but the staff were kind.",
    "We waited forty minutes for a table on Friday, and nobody said why. The room is small and loud.",
    "Great value for the price! It arrived two days early, works as described, and I would buy it again.",
    "I can't recommend this place: the bathroom wasn't clean, and parking costs $25 a night.",
    "Shares rose 3.2 percent after the company reported higher earnings for the first quarter.",
]


def _texts(source: Path, system: System) -> list[str]:
    """Text like the model's own, to calibrate int8 on and to check the export with."""
    quoted = read_diagnostics(source)["suspects"] if (source / DIAGNOSTICS).is_file() else []
    chinese = read_lines(SAMPLE / "unlabelled.txt")[:_EXAMPLES]
    sample = chinese if system.profile is None or system.profile.reads_together(chinese) else _ENGLISH
    return [*[*(row["text"] for row in quoted), *sample][:_EXAMPLES], _ENGLISH[0], "好"]


def _can_be_written(member: Any) -> bool:
    if isinstance(member, NeuralModel):
        return not member.config.elmo.enabled and member.config.network.encoder == "bilstm"
    if isinstance(member, ReaderModel):
        return not isinstance(member.network, ExportedNetwork)
    return isinstance(member, FinetunedModel)


def _write(member: Any, folder: Path, texts: list[str], int8: bool) -> Model:
    """Returns the exported member."""
    folder.mkdir(parents=True)
    member.segmenter.save(folder)
    if isinstance(member, ReaderModel):
        return write_reader(member, folder, texts, int8)
    encoder = member.encoder if isinstance(member, FinetunedModel) else member.embedders.bert
    write_record(folder / RECORD, "onnx", {"window": encoder and encoder.window})
    examples = []
    if encoder:
        encoder.tokenizer.save(str(folder / TOKENIZER))
        windows = encoder.windows(member.segmenter.segment("\n".join(texts))) if int8 else []
        examples = [window.pieces[None].astype(np.int64) for window in windows]
    if isinstance(member, FinetunedModel):
        write_finetuned(member, folder, examples)
    else:
        write_neural(member, folder, examples)
    return ExportedModel(folder, member.config, member.segmenter)


def _check(name: str, gaps: np.ndarray, int8: bool) -> None:
    """A trace can go wrong without a word, on an encoder that nobody has tried."""
    if not gaps.mean() < _MOST_DRIFT:
        advice = "Try --no-int8." if int8 else "Predict with the model as it is."
        raise AspectkitError(f"{name}: the export's probabilities are {gaps.mean():.2f} off. {advice}")
    note(f"{name}: on {len(gaps)} reviews, no probability moved by more than {gaps.max():.1g}")


def export(model: Path, out: Path, int8: bool) -> None:
    """A clause network needs no torch as it is, and is copied."""
    source = find_model(model)
    output = model_output(out, [source, model])
    system = read_aspect_system(source, "cpu", "`export`")
    if not (any(map(_can_be_written, system.members.values())) or any(source.glob(f"members/*/{WEIGHTS}"))):
        raise InputError(
            f"{model}: there is nothing to export, as the model is linear, uses ELMo or no BiLSTM, or has been "
            "exported. `aspectkit train --teacher` distils any model into one that needs no export."
        )
    texts = _texts(source, system)
    with output.replacing() as draft:
        for name, member in system.members.items():
            place = Path("members", name)
            if _can_be_written(member):
                note(f"Exporting {name}")
                exported = _write(member, draft / place, texts, int8)
                _check(name, np.abs(exported.scores(texts) - member.scores(texts)), int8)
            else:
                note(f"{name}: copied as it is")
                shutil.copytree(source / place, draft / place)
        for name in (ARRAYS, DIAGNOSTICS):
            if (source / name).is_file():
                shutil.copyfile(source / name, draft / name)
        write_manifest(draft, read_manifest(source) | {"export": {"int8": int8}})
