"""A neural model on ONNX Runtime. Nothing here imports torch."""

import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.text._text import Document
from aspectkit.features.text._windows import cut_windows, piece_windows, word_means
from aspectkit.features.vectors._batching import length_batches
from aspectkit.features.vectors._clauses import ClauseInputs
from aspectkit.features.vectors._word_vectors import WordVectors
from aspectkit.pipeline.encoders._catalogue import is_multilingual
from aspectkit.pipeline.nn._clause_scores import clause_states
from aspectkit.pipeline.runtime._workers import cores
from aspectkit.pipeline.settings._config import Config
from aspectkit.support._extras import require
from aspectkit.support._storage import read_arrays, read_record

RECORD, TOKENIZER = "onnx.json", "tokenizer.json"


def network_file(folder: Path, fold: int) -> Path:
    return folder / f"network-{fold}.onnx"


def encoder_file(folder: Path, fold: int) -> Path:
    return folder / f"bert-{fold}.onnx"


def open_tokenizer(folder: Path) -> Any:
    tokenizers = require("tokenizers", "onnx")
    try:
        return tokenizers.Tokenizer.from_file(str(folder / TOKENIZER))
    except Exception as error:  # the only kind that tokenizers raises
        raise InputError(f"{folder / TOKENIZER}: missing or damaged ({error}).") from None


def read_window(encoder: Any, pieces: np.ndarray) -> np.ndarray:
    """[networks, pieces, width]. int8 takes its scale from the whole input, so each window goes alone."""
    return encoder.run(None, {"pieces": pieces[None].astype(np.int64)})[0]


def on_all_cores(read: Callable[[Any], np.ndarray], items: Sequence[Any]) -> list[np.ndarray]:
    pool = ThreadPoolExecutor(cores())
    each = pool.map if len(items) > 1 and cores() > 1 else map  # a new thread starts with cold memory
    try:
        return list(each(read, items))
    finally:
        pool.shutdown(cancel_futures=True)


def open_session(file: Path) -> Any:
    runtime = require("onnxruntime", "onnx")
    runtime.disable_telemetry_events()  # for a program that imported it before aspectkit
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1  # each thread takes whole batches, since one LSTM step is too small to share out
    options.enable_mem_pattern = False  # it would keep a plan for every shape of batch
    options.log_severity_level = 4
    # Without VNNI, signed 8-bit weights can overflow a 16-bit sum; this makes them unsigned on such a CPU.
    options.add_session_config_entry("session.x64quantprecision", "1")
    try:
        return runtime.InferenceSession(file, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's kinds have no base of their own
        raise InputError(f"{file}: missing or damaged ({error}).") from None


class ExportedModel:
    """A frozen encoder is shared by the folds. One file holds all the folds of a `finetuned` model."""

    def __init__(self, folder: Path, config: Config, segmenter: Segmenter) -> None:
        self.folder, self.config, self.segmenter = folder, config, segmenter
        record = read_record(folder / RECORD, "onnx")
        self.window = record["window"]
        self.convolution = read_arrays(folder / "convolution.npz") if record.get("clauses") else None
        self.finetuned = config.model == "finetuned"
        self.words = WordVectors.load(folder) if config.vectors.enabled and not self.finetuned else None
        networks = 1 if self.finetuned else config.folds.count
        encoders = 0 if not self.window else networks if config.bert.tune else 1
        self.networks = [open_session(network_file(folder, fold)) for fold in range(networks)]
        self.encoders = [open_session(encoder_file(folder, fold)) for fold in range(encoders)]
        self.tokenizer = open_tokenizer(folder) if encoders else None

    def _encode(self, encoder: Any, document: Document) -> np.ndarray:
        """[words, width]"""
        windows = cut_windows(document, self.tokenizer, self.window, self.config.bert.split_pieces)
        states = [read_window(encoder, window.pieces)[0] for window in windows]
        return word_means(windows, states, len(document.words), encoder.get_outputs()[0].shape[-1])

    def _batch(self, texts: Sequence[str]) -> np.ndarray:
        """A network takes a `table` of vectors, and each review as row numbers. Row 0 is zero, and pads."""
        documents = [self.segmenter.segment(text).first(self.config.text.max_words) for text in texts]
        lengths = np.array([len(document.words) for document in documents])
        table, numbers = np.zeros((0, 0), dtype=np.float32), np.zeros(0, dtype=int)
        if self.words:
            table, numbers = self.words.number(documents)
        tables = [table]
        if self.encoders:  # a word's vector depends on its place, so each place has a row
            own, numbers = [table[numbers]] if self.words else [], np.arange(lengths.sum())
            tables = [np.hstack([*own, np.vstack([self._encode(e, d) for d in documents])]) for e in self.encoders]
        rows = np.zeros((len(texts), max(lengths.max(), 1)), dtype=np.int64)
        rows[np.arange(rows.shape[1]) < lengths[:, None]] = numbers + 1
        feeds = [{"table": np.pad(t, ((1, 0), (0, 0))), "rows": rows, "lengths": lengths.clip(1)} for t in tables]
        return np.mean([net.run(None, feeds[fold % len(feeds)])[0] for fold, net in enumerate(self.networks)], 0)

    def _finetuned_scores(self, text: str) -> np.ndarray:
        windows = piece_windows(self.segmenter.segment(text), self.tokenizer, self.window)
        states = np.concatenate([read_window(self.encoders[0], pieces) for pieces in windows], 1)
        return self.networks[0].run(None, {"states": states})[0]

    def _clause_scores(self, texts: Sequence[str]) -> np.ndarray:
        """For a clause network that release 0.3 exported: the ONNX file has all but its convolution."""
        assert self.words and self.convolution
        batch = ClauseInputs.of(texts, self.segmenter, self.words).batch(np.arange(len(texts)))
        feed = {"states": clause_states(self.convolution, batch), "reviews": batch.reviews}
        return self.networks[0].run(None, feed)[0]

    @property
    def multilingual(self) -> bool:
        return bool(self.encoders) and is_multilingual(self.config.bert.model)

    def scores(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        if self.finetuned:
            return np.concatenate(on_all_cores(self._finetuned_scores, texts))
        lengths = np.array([len(text) for text in texts])
        batches = length_batches(lengths, 256, 2000 if self.encoders else 40_000)[::-1]
        read = self._clause_scores if self.convolution else self._batch
        found = on_all_cores(read, [[texts[row] for row in batch] for batch in batches])
        return np.concatenate(found)[np.concatenate(batches).argsort()]

    def save(self, folder: Path) -> None:
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
