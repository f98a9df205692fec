"""An encoder's folder and configuration. Nothing here imports torch before it is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from aspectkit.errors import InputError
from aspectkit.pipeline.encoders._catalogue import CATALOGUE
from aspectkit.support._extras import require
from aspectkit.support._hub import HubModel

POOLING = "1_Pooling/config.json"
_TOKENIZERS = ("tokenizer.json", "vocab.*", "*.model")
_FILES = ("config.json", POOLING, *_TOKENIZERS, "*token*.json", "merges.txt", "model.safetensors.index.json")
_WEIGHTS = "model*.safetensors"
_NOT_BY_LAYER = ("architectures", "eos_token_id")


def _on_hub(source: str) -> HubModel:
    entry = CATALOGUE.get(source)
    return HubModel(source, _FILES, _WEIGHTS, *((entry.revision, entry.terms) if entry else ()))


def is_installed(source: str) -> bool:
    """Whether the encoder of this name or folder can be opened with no download."""
    return find_spec("transformers") is not None and _on_hub(source).on_disk() is not None


def find(source: str, setting: str = "bert.model") -> Path:
    """The folder of the encoder of this name or folder, which is downloaded if need be."""
    require("transformers", "bert")
    folder = _on_hub(source).folder(setting)
    if not any(folder.glob(_WEIGHTS)):
        raise InputError(
            f"{source}: it has no model.safetensors. Weights in a .bin file can run code, so they are never opened. "
            "If you trust them, convert them with transformers: load the model with AutoModel and its tokenizer with "
            f'AutoTokenizer, call save_pretrained("FOLDER") on both, and give --set {setting}=FOLDER.'
        )
    if not any(any(folder.glob(pattern)) for pattern in _TOKENIZERS):  # transformers would make up an empty one
        raise InputError(f"{source}: it has no tokenizer.json.")
    return folder


@contextmanager
def opening(folder: Path) -> Iterator[Any]:
    """Yields the `transformers` module, and turns its errors into ours. Given a folder, it opens no connection."""
    transformers = require("transformers", "bert")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except Exception as error:  # transformers, tokenizers and safetensors each have their own kinds
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"{folder}: not a Hugging Face encoder that can be opened ({reason})") from None


def read_settings(folder: Path, layers: int | None = None) -> Any:
    """The configuration of the lowest `layers` layers. Lists with an entry for each layer are cut with them."""
    with opening(folder) as transformers:
        settings = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        whole = settings.num_hidden_layers
        depth = min(layers or whole, whole)
        for name, value in list(vars(settings).items()):
            if isinstance(value, list) and len(value) == whole and name not in _NOT_BY_LAYER:
                setattr(settings, name, value[:depth])
        settings.num_hidden_layers = depth
        return settings
