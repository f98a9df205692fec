"""Any Hugging Face encoder as a source of word vectors: reviews are read in windows, and pieces averaged into words."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from aspectkit.errors import InputError
from aspectkit.features.text._text import Document
from aspectkit.features.text._windows import Window, cut_windows
from aspectkit.pipeline.nn._adapters import reading_in_int8
from aspectkit.support._extras import require
from aspectkit.support._hub import local_files_only
from aspectkit.support._storage import digest
from aspectkit.support._threads import one_core_each

_WINDOWS_IN_A_BATCH = 64
_PIECES_WITH_GRADIENTS = 4096  # at once; a base-size encoder keeps 0.4 MB for each
_NOT_BY_LAYER = ("architectures", "eos_token_id")


def _states(model: Any, pieces: Tensor, mask: Tensor) -> Tensor:
    """[windows, pieces, width]. In training, a large batch is read in parts, each read again for its gradients."""

    def read(pieces: Tensor, mask: Tensor) -> Tensor:
        return model(input_ids=pieces, attention_mask=mask).last_hidden_state

    if not torch.is_grad_enabled() or pieces.numel() <= _PIECES_WITH_GRADIENTS:
        return read(pieces, mask)
    size = max(_PIECES_WITH_GRADIENTS // pieces.shape[1], 1)
    parts = zip(pieces.split(size), mask.split(size), strict=True)
    return torch.cat([checkpoint(read, *part, use_reentrant=False) for part in parts])


def pool_windows(model: Any, windows: Sequence[Window], words: int, device: torch.device) -> Tensor:
    """Run the encoder and average its states by `Window.words`, giving [words, width]."""

    def padded(rows: list[np.ndarray], value: int) -> Tensor:
        return nn.utils.rnn.pad_sequence([torch.from_numpy(row) for row in rows], True, value).to(device).long()

    total = torch.zeros(words, model.config.hidden_size, device=device)
    if not windows:
        return total
    owners = padded([window.words for window in windows], -2)
    pieces = padded([window.pieces for window in windows], model.config.pad_token_id or 0)
    states = _states(model, pieces, (owners > -2).long())
    real = owners >= 0
    counts = torch.bincount(owners[real], minlength=words).clamp(min=1)
    return total.index_add(0, owners[real], states[real].float()) / counts[:, None]


def layers_of(model: Any) -> nn.ModuleList:
    stacks = [m for m in model.modules() if isinstance(m, nn.ModuleList) and len(m) == model.config.num_hidden_layers]
    if not stacks:
        raise InputError("this encoder shares its layers, so it cannot be tuned in part. Set bert.tune to 0 or all.")
    return stacks[0]


def _keep_layers(settings: Any, layers: int) -> None:
    """Some encoders have lists with an entry for each layer, which must be cut with the layers."""
    depth = min(layers, settings.num_hidden_layers)
    for name, value in list(vars(settings).items()):
        if isinstance(value, list) and len(value) == settings.num_hidden_layers and name not in _NOT_BY_LAYER:
            setattr(settings, name, value[:depth])
    settings.num_hidden_layers = depth


def _refusal(source: str, error: Exception) -> InputError:
    reason = str(error).strip().partition("\n")[0]
    message = f"{source}: not a Hugging Face encoder with safetensors weights ({reason})"
    if "safetensors" in reason:
        message += (
            "\nWeights in a .bin file can run code, so they are never opened. If you trust these, convert them with "
            "transformers: load the model with AutoModel and its tokenizer with AutoTokenizer, call "
            'save_pretrained("FOLDER") on both, and give --set bert.model=FOLDER.'
        )
    return InputError(message)


@contextmanager
def _opening(source: str) -> Iterator[tuple[Any, dict[str, bool]]]:
    """Yields the `transformers` module, and the options for its `from_pretrained`."""
    transformers = require("transformers", "bert")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options = {"local_files_only": local_files_only(source, "bert.model"), "trust_remote_code": False}
    try:
        yield transformers, options
    except Exception as error:  # transformers, tokenizers and safetensors each have their own kinds
        raise _refusal(source, error) from None


def open_weights(source: str, layers: int | None, auto_class: str = "AutoModel", dtype: str = "float32") -> Any:
    """The lowest `layers` layers of an encoder, without the tokenizer, which can take as much memory."""
    with _opening(source) as (transformers, options), torch.random.fork_rng(devices=[]):
        settings = transformers.AutoConfig.from_pretrained(source, **options)
        _keep_layers(settings, layers or settings.num_hidden_layers)
        torch.manual_seed(0)  # a checkpoint may lack an unused part such as the pooler, which then starts at random
        kind = getattr(transformers, auto_class)
        return kind.from_pretrained(source, config=settings, use_safetensors=True, dtype=dtype, **options).eval()


class Transformer:
    """The lowest `layers` layers of an encoder, with its tokenizer."""

    name, words_at_once = "BERT", 20_000
    auto_class = "AutoModel"

    def __init__(
        self,
        source: str,
        layers: int | None,
        window: int,
        int8: bool,
        device: torch.device,
        split_pieces: bool = False,
        scale_pieces: bool = False,
    ) -> None:
        self.model = open_weights(source, layers, self.auto_class)
        with _opening(source) as (transformers, options):
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(source, **options)
            self.splitter = copy.deepcopy(self.tokenizer.backend_tokenizer)
            self.splitter.no_truncation()
            self.splitter.no_padding()
        self.width: int = self.model.config.hidden_size
        self.window = min(window, getattr(self.model.config, "max_position_embeddings", 512) - 4)
        self.split_pieces, self.scale_pieces = split_pieces, scale_pieces
        self.int8, self.device = int8 and device.type == "cpu", device

    @cached_property
    def fingerprint(self) -> str:
        weights = [digest(tensor.cpu().numpy()) for tensor in self.model.state_dict().values()]
        options = {"split": self.split_pieces, "scaled": self.int8 and self.scale_pieces}
        chosen = [name for name, is_chosen in options.items() if is_chosen]
        return digest(weights, self.tokenizer.get_vocab(), self.window, self.int8, *chosen)

    def unrounded(self) -> "Transformer":
        """The same encoder in fp32."""
        other = copy.copy(self)
        other.int8 = False
        for cached in ("fingerprint", "_frozen"):
            vars(other).pop(cached, None)
        return other

    def windows(self, document: Document) -> list[Window]:
        return cut_windows(document, self.splitter, self.window, self.split_pieces)

    @cached_property
    def _frozen(self) -> Any:
        if not self.int8:
            return self.model.to(self.device)
        if self.scale_pieces:
            return reading_in_int8(self.model)
        if torch.backends.quantized.engine == "none":  # as on Apple silicon
            torch.backends.quantized.engine = "qnnpack"
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # torch announces that this API will move to torchao
            recipe = {nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
            return torch.ao.quantization.quantize_dynamic(copy.deepcopy(self.model), recipe)

    @torch.inference_mode()
    def _embed_one(self, windows: list[Window], words: int) -> np.ndarray:
        # int8 may take its scale from the whole batch, so there a window goes alone and owes nothing to its neighbours.
        size = 1 if self.int8 else _WINDOWS_IN_A_BATCH
        vectors = torch.zeros(words, self.width, device=self.device)
        for start in range(0, len(windows), size):
            batch = windows[start : start + size]
            owners = np.concatenate([window.words for window in batch])
            first, last = int(owners[owners >= 0].min()), int(owners.max())
            local = [Window(window.pieces, np.where(window.words < 0, -1, window.words - first)) for window in batch]
            vectors[first : last + 1] = pool_windows(self._frozen, local, last + 1 - first, self.device)
        return vectors.half().cpu().numpy()

    def embed(self, documents: Sequence[Document]) -> list[np.ndarray]:
        jobs, _ = [(self.windows(document), len(document.words)) for document in documents], self._frozen
        return one_core_each(lambda job: self._embed_one(*job), jobs, self.device)

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
