"""A pretrained encoder with its tokenizer, which gives vectors for word pieces, words and sentences."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aspectkit.features.text._text import Document
from aspectkit.features.text._windows import Window, cut_windows, word_means
from aspectkit.features.vectors._batching import unpadded_batches
from aspectkit.pipeline.encoders._adapters import frozen_copy, use_int8
from aspectkit.pipeline.encoders._finding import POOLING, find, opening, read_settings
from aspectkit.pipeline.encoders._kernels import has_int8
from aspectkit.pipeline.settings._config import Bert
from aspectkit.support._console import progress
from aspectkit.support._extras import require
from aspectkit.support._storage import digest, read_json
from aspectkit.support._threads import one_core_each

CPU = torch.device("cpu")
_TOKENIZER = "tokenizer.json"
_PIECES_IN_A_BATCH = {"cpu": 384, "cuda": 16_384}  # on a CPU, a batch's states stay in the core's cache
_TEXTS_AT_ONCE = 1000
_POOLINGS: dict[Any, Callable[[Tensor], Tensor]] = {
    "cls": lambda states: states[0],
    "lasttoken": lambda states: states[-1],
    "max": lambda states: states.amax(0),
    "mean": lambda states: states.mean(0),
}


def _pooling(folder: Path) -> Callable[[Tensor], Tensor]:
    """As sentence-transformers stores it, by name or as one flag for each. Any other encoder takes the mean."""
    stored = read_json(folder / POOLING) if (folder / POOLING).is_file() else {}
    flags = [key for key, value in stored.items() if key.startswith("pooling_mode_") and value]
    chosen = flags[0].split("_")[2] if flags else stored.get("pooling_mode")
    return _POOLINGS.get(chosen, _POOLINGS["mean"])


def open_model(folder: Path, layers: int | None, dtype: str = "float32") -> Any:
    """The lowest `layers` layers, frozen. Weights that keep their stored type stay on disk until they are used."""
    settings = read_settings(folder, layers)
    with opening(folder) as transformers, torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)  # a checkpoint may lack an unused part such as the pooler, which then starts at random
        options = {"config": settings, "dtype": dtype, "use_safetensors": True, "trust_remote_code": False}
        return transformers.AutoModel.from_pretrained(folder, **options).eval().requires_grad_(False)


class Encoder:
    """The lowest `layers` layers of the encoder with this name or folder. Its parts are loaded when first used.

    `setting` is the one that names `source`, for messages. `window`, `split_pieces` and `int8` are as in `bert.*`.
    """

    name, words_at_once = "BERT", 20_000

    def __init__(
        self,
        source: str,
        layers: int | None = None,
        device: torch.device = CPU,
        setting: str = "bert.model",
        *,
        window: int = 128,
        split_pieces: bool = True,
        int8: bool = True,
    ) -> None:
        self.folder = find(source, setting)
        self.layers = layers
        self.device = device
        self.split_pieces = split_pieces
        self.int8 = int8 and device.type == "cpu" and has_int8()
        self._longest_window = window

    @classmethod
    def of(cls, bert: Bert, device: torch.device, folder: Path | None = None) -> "Encoder":
        """The one that these settings name, or its saved copy in `folder`. It is loaded at once."""
        source = str(folder.resolve() if folder else bert.model)
        encoder = cls(source, bert.layers, device, window=bert.window, split_pieces=bert.split_pieces, int8=bert.int8)
        _ = encoder.model, encoder.tokenizer
        return encoder

    @cached_property
    def model(self) -> Any:
        """As `transformers` has it, in fp32."""
        return open_model(self.folder, self.layers)

    @cached_property
    def quick(self) -> Any:
        """A copy of `model` on the fastest kernel that is allowed, which cannot learn."""
        model = frozen_copy(self.model).to(self.device)
        use_int8(model, self.int8, gradients=False)
        return model

    @cached_property
    def tokenizer(self) -> Any:
        """A `tokenizers.Tokenizer` that neither pads nor truncates."""
        with opening(self.folder) as transformers:
            if (self.folder / _TOKENIZER).is_file():  # which AutoTokenizer would take three times as long to rebuild
                tokenizer = require("tokenizers", "bert").Tokenizer.from_file(str(self.folder / _TOKENIZER))
            else:
                whole = transformers.AutoTokenizer.from_pretrained(self.folder, trust_remote_code=False)
                tokenizer = whole.backend_tokenizer
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    @cached_property
    def _settings(self) -> Any:
        return read_settings(self.folder, self.layers)

    @property
    def width(self) -> int:
        return int(self._settings.hidden_size)

    @property
    def window(self) -> int:
        """The most pieces read at once, besides the special ones."""
        return min(self._longest_window, getattr(self._settings, "max_position_embeddings", 512) - 4)

    @cached_property
    def fingerprint(self) -> str:
        """Of all that its words' vectors depend on. Stored caches and folds are found by it."""
        weights = [digest(tensor.cpu().numpy()) for tensor in self.model.state_dict().values()]
        options = ["split"] * self.split_pieces + ["scaled"] * self.int8
        return digest(weights, self.tokenizer.get_vocab(), self.window, self.int8, *options)

    def _without(self, *parts: str) -> "Encoder":
        other = copy.copy(self)
        for name in parts:
            vars(other).pop(name, None)
        return other

    def unrounded(self) -> "Encoder":
        """The same encoder in fp32."""
        other = self._without("fingerprint", "quick")
        other.int8 = False
        return other

    def unloaded(self) -> "Encoder":
        """The same encoder, which takes no memory until it is next used."""
        return self._without("model", "quick")

    def windows(self, document: Document) -> list[Window]:
        return cut_windows(document, self.tokenizer, self.window, self.split_pieces)

    def states(self, windows: Sequence[Any], model: Any = None) -> list[Tensor]:
        """[pieces, width] for each window of piece ids, or of states if `model` is an upper half.

        A batch holds windows of one length. Nothing is padded, so a window's states are the same in any company.
        """
        model = self.quick if model is None else model
        batches = unpadded_batches(map(len, windows), _PIECES_IN_A_BATCH[model.device.type])

        @torch.no_grad()
        def read(numbers: list[int]) -> dict[int, Tensor]:
            rows = torch.stack([torch.as_tensor(windows[number]) for number in numbers]).to(model.device)
            inputs = {"input_ids": rows.long()} if rows.ndim == 2 else {"inputs_embeds": rows.float()}
            return dict(zip(numbers, model(**inputs).last_hidden_state.cpu(), strict=True))

        found = {number: row for batch in one_core_each(read, batches, model.device) for number, row in batch.items()}
        return [found[number] for number in range(len(windows))]

    def embed(self, documents: Sequence[Document]) -> list[np.ndarray]:
        """For each, [words, width] in fp16: the mean of each word's pieces."""
        windows = [self.windows(document) for document in documents]
        states = iter(self.states([window.pieces for review in windows for window in review]))
        return [
            word_means(review, [next(states).numpy() for _ in review], len(document.words), self.width).astype("f2")
            for document, review in zip(documents, windows, strict=True)
        ]

    def _sentence_pieces(self, text: str) -> list[int]:
        encoding = self.tokenizer.encode(text, add_special_tokens=False)
        encoding.truncate(self.window)
        return self.tokenizer.post_process(encoding).ids or [0]

    def encode(self, texts: Sequence[str], title: str = "Encoder") -> np.ndarray:
        """Sentence vectors [texts, width] of length 1. Only the first window of a text is read."""
        pool, vectors = _pooling(self.folder), torch.zeros(len(texts), self.width)
        with progress(title, len(texts)) as report:
            for start in range(0, len(texts), _TEXTS_AT_ONCE):
                windows = [self._sentence_pieces(text) for text in texts[start : start + _TEXTS_AT_ONCE]]
                vectors[start : start + len(windows)] = torch.stack([pool(states) for states in self.states(windows)])
                report(start + len(windows))
        return functional.normalize(vectors).numpy()

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokenizer.save(str(folder / _TOKENIZER))
