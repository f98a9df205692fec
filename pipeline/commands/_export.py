"""`aspectkit export`: a copy of a saved model whose networks run on ONNX Runtime."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from aspectkit.errors import AspectkitError, InputError
from aspectkit.features.tables._decoding import read_lines
from aspectkit.features.text._language import CHINESE, language_of
from aspectkit.pipeline.data._data_folder import SAMPLE
from aspectkit.pipeline.models.aspects._clauses import ClauseModel
from aspectkit.pipeline.models.aspects._neural import NeuralModel
from aspectkit.pipeline.models.onnx._exported import RECORD, TOKENIZER, ExportedModel, encoder_files, network_file
from aspectkit.pipeline.models.onnx._writing import write_clause_network, write_network, write_transformer
from aspectkit.pipeline.system._manifest import MANIFEST, write_manifest
from aspectkit.pipeline.system._saved_model import find_model, read_aspect_system, refuse_replacing
from aspectkit.pipeline.tasks._held_out import ARRAYS, DIAGNOSTICS, read_diagnostics
from aspectkit.support._console import note, progress
from aspectkit.support._storage import new_folder, read_record, write_record

_MOST_ONNX_BYTES = 2**31 - 2**26  # a protobuf ends at 2 GB
_EXAMPLES = 8
_ENGLISH = [
    "The soup was cold, but the staff were kind.",
    "We waited forty minutes for a table on Friday, and nobody said why. The room is small and loud.",
    "Great value for the price! It arrived two days early, works as described, and I would buy it again.",
    "I can't recommend this place: the bathroom wasn't clean, and parking costs $25 a night.",
    "Shares rose 3.2 percent after the company reported higher earnings for the first quarter.",
]


def _texts(source: Path, member: NeuralModel | ClauseModel) -> list[str]:
    """Text like the model's own, to calibrate int8 on and to check the export with."""
    quoted = read_diagnostics(source)["suspects"] if (source / DIAGNOSTICS).is_file() else []
    words, bert = member.embedders.words, member.embedders.bert
    vocabulary = list(words.words) if words else list(bert.tokenizer.get_vocab()) if bert else []
    sample = read_lines(SAMPLE / "unlabelled.txt") if language_of(vocabulary) == CHINESE else _ENGLISH
    return [*[*(row["text"] for row in quoted), *sample][:_EXAMPLES], _ENGLISH[0], "好"]


def _refuse_too_large(name: str, member: NeuralModel | ClauseModel) -> None:
    bert = member.embedders.bert
    if bert and (size := 4 * sum(weights.numel() for weights in bert.model.parameters())) > _MOST_ONNX_BYTES:
        raise InputError(
            f"{name}: its encoder takes {size / 1e9:.1f} GB, and an ONNX file holds 2. Train with fewer bert.layers, "
            "or distil it with `aspectkit train --teacher`."
        )


def _write_member(name: str, member: NeuralModel, folder: Path, texts: list[str], int8: bool) -> None:
    words, bert = member.embedders.words, member.embedders.bert
    folder.mkdir(parents=True)
    write_record(folder / RECORD, "onnx", {"window": bert and bert.window})
    if words:
        words.save(folder)
    encoders = encoder_files(folder, member.config)
    windows = bert.windows(member.segmenter.segment("\n".join(texts))) if bert and int8 else []
    examples = [window.pieces[None].astype(np.int64) for window in windows]
    with progress(f"Exporting {name}", len(member.networks)) as report:
        for fold, network in enumerate(member.networks):
            if bert and fold < len(encoders):
                write_transformer(network.transformer or bert.model, encoders[fold], examples)
            write_network(network, network_file(folder, fold))
            report(fold + 1)
    if bert:
        (folder / TOKENIZER).write_text(bert.tokenizer.to_str(), encoding="utf-8")


def _write_clause_model(member: ClauseModel, folder: Path) -> None:
    folder.mkdir(parents=True)
    write_record(folder / RECORD, "onnx", {"window": None, "clauses": True})
    member.words.save(folder)
    write_clause_network(member.network, network_file(folder, 0))


def _check(name: str, member: NeuralModel | ClauseModel, folder: Path, texts: list[str], int8: bool) -> None:
    """A trace can go wrong without a word, on an encoder that nobody has tried. The source is read unrounded."""
    bert = member.embedders.bert
    if bert and isinstance(member, NeuralModel):
        member = replace(member, embedders=replace(member.embedders, bert=bert.unrounded()))
    gaps = np.abs(ExportedModel(folder, member.config, member.segmenter).scores(texts) - member.scores(texts))
    if not gaps.mean() < 0.03:
        advice = "Try --no-int8." if int8 and bert else "Predict with the model as it is."
        raise AspectkitError(f"{name}: the export's probabilities are {gaps.mean():.2f} off. {advice}")
    note(f"{name}: on {len(texts)} reviews, no probability moved by more than {gaps.max():.1g}")


def export(model: Path, out: Path, int8: bool) -> None:
    source = find_model(model)
    if out.resolve() in (source.resolve(), model.resolve()):
        raise InputError(f"{out}: --out is also the model, which would be lost. Choose another folder.")
    refuse_replacing(out)
    members = read_aspect_system(source, "cpu", "`export`").members
    chosen = {
        name: member
        for name, member in members.items()
        if isinstance(member, NeuralModel | ClauseModel) and member.export_pays_from
    }
    if not chosen:
        raise InputError(
            f"{model}: there is nothing to export, as the model is linear or made by `auto`, uses ELMo or no BiLSTM, "
            "or has been exported. `aspectkit train --teacher` distils any model into one that can be."
        )
    for name, member in chosen.items():
        _refuse_too_large(name, member)
    with new_folder(out) as draft:
        for name in members:
            place = Path("members", name)
            if name not in chosen:
                note(f"{name}: copied as it is")
                shutil.copytree(source / place, draft / place)
                continue
            member = chosen[name]
            texts = _texts(source, member)
            if isinstance(member, ClauseModel):
                _write_clause_model(member, draft / place)
            else:
                _write_member(name, member, draft / place, texts, int8)
            _check(name, member, draft / place, texts, int8)
        for name in (ARRAYS, DIAGNOSTICS):
            if (source / name).is_file():
                shutil.copyfile(source / name, draft / name)
        write_manifest(draft, read_record(source / MANIFEST, "model") | {"export": {"int8": int8}})
