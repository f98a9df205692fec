"""LTP's perceptron segmenter: finding a model, loading it, and training one."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

from aspectkit.errors import InputError
from aspectkit.support._extras import require
from aspectkit.support._hub import HubModel
from aspectkit.support._outputs import OutputFolder
from aspectkit.support._storage import read_json, write_json

DEFAULT_MODEL = "LTP/legacy"
_MODEL_FILE = "cws_model.bin"
_TERMS = "LTP is free for universities and individual researchers, and commercial use is paid"


def _perceptron() -> Any:
    # The engine behind `ltp.LTP`. The wrapper imports transformers and cannot download with a current hub client.
    return require("ltp_extension", "ltp").perceptron


def locate(model: str) -> Path:
    """The segmenter's file in an LTP folder, or in the download of a hub model."""
    _perceptron()
    folder = HubModel(model, ("config.json",), "cws*", terms=_TERMS).folder("text.segmenter")
    settings = read_json(folder / "config.json")
    if not isinstance(settings, dict) or settings.get("nerual", True):  # LTP's own spelling
        raise InputError(
            f"{model}: not one of LTP's perceptron models. Its neural ones need a method that transformers 5 has "
            f"dropped; use {DEFAULT_MODEL}, or make a model with `aspectkit segmenter train`."
        )
    if "cws" not in settings.get("tasks", {}):
        raise InputError(f"{model}: this LTP model has no word segmenter (no cws task in config.json).")
    file = folder / settings["tasks"]["cws"]
    load(file)
    return file


def load(file: Path) -> Callable[[str], list[str]]:
    perceptron = _perceptron()
    try:
        return perceptron.CWSModel.load(str(file)).predict
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a Rust panic is not an Exception
        raise InputError(f"{file}: missing, or not an LTP segmenter ({error}).") from None


@contextmanager
def _muted() -> Iterator[None]:
    """LTP's trainer scores an empty set after each epoch, and prints the zeros from Rust, past `sys.stdout`."""
    kept = os.dup(1)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def train(sentences: Sequence[Sequence[str]], out: Path, epochs: int) -> None:
    """Write a folder that `ltp.LTP` opens too."""
    output = OutputFolder(out, parts=[_MODEL_FILE, "config.json"] * (out / _MODEL_FILE).is_file())
    perceptron = _perceptron()
    trainer = perceptron.CWSTrainer()
    trainer.epoch, trainer.verbose, trainer.shuffle = epochs, False, False
    trainer.algorithm = perceptron.Algorithm("AP", 1)
    with tempfile.TemporaryDirectory() as scratch, output.replacing() as draft, _muted():
        text = Path(scratch, "sentences.txt")
        text.write_text("".join(" ".join(words) + "\n" for words in sentences), encoding="utf-8")
        trainer.load_train_data(str(text))
        trainer.train().save(str(draft / _MODEL_FILE))
        write_json(draft / "config.json", {"nerual": False, "tasks": {"cws": _MODEL_FILE}})


def word_f1(cut: Callable[[str], Sequence[str]], sentences: Sequence[Sequence[str]]) -> float:
    """The usual score of a segmenter: F1 over the words whose both ends are right."""

    def spans(words: Sequence[str]) -> set[tuple[int, int]]:
        return {(end - len(word), end) for word, end in zip(words, accumulate(map(len, words)), strict=True)}

    pairs = [(spans(words), spans(cut("".join(words)))) for words in sentences]
    return 2 * sum(len(gold & found) for gold, found in pairs) / sum(len(gold) + len(found) for gold, found in pairs)
