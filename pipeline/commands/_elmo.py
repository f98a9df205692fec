"""ELMo's stages on their own, for `aspectkit elmo`."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from aspectkit.elmo._allennlp import WEIGHTS_FILE, write_allennlp
from aspectkit.elmo._distributed import process_group, rank_and_size
from aspectkit.elmo._embedder import Elmo
from aspectkit.elmo._folder import open_bilm
from aspectkit.errors import InputError
from aspectkit.features.vectors._cache import cached
from aspectkit.pipeline.data._loading import read_unlabelled
from aspectkit.pipeline.embedding._pretraining import Pretraining, open_segmenter
from aspectkit.pipeline.runtime._sizing import choose_device, sized
from aspectkit.pipeline.settings._config import Config
from aspectkit.support._console import silenced
from aspectkit.support._outputs import OutputFolder
from aspectkit.support._storage import locked


def _texts(files: Sequence[Path], config: Config) -> list[str]:
    texts = [text for file in files for text in read_unlabelled(file, config.data)]
    if not texts:
        raise InputError(f"{files[0]}: there are no reviews.")
    return texts


def pretrain_elmo(files: Sequence[Path], out: Path, config: Config) -> None:
    OutputFolder(out, inputs=files, parts=["elmo.*", "elmo-checkpoint.*"])  # only to refuse: it grows in place
    with process_group(choose_device(config.device)), ExitStack() as stack:
        leads = rank_and_size()[0] == 0
        stack.enter_context(locked(out) if leads else silenced())
        texts = _texts(files, config)
        Pretraining(texts, open_segmenter(config.text), sized(config, len(texts), texts), out).bilm(out)
    if leads:
        print(f"ELMo: {out}")


def embed_files(elmo: Path, files: Sequence[Path], cache: Path, config: Config) -> Path:
    """Returns the folder of this ELMo's shards."""
    embedder = Elmo(open_bilm(elmo), config.elmo.mix, choose_device(config.device))
    return cached(cache, embedder, open_segmenter(config.text).segment_all(_texts(files, config))).places[0][0].parent


def export_elmo(elmo: Path, out: Path) -> None:
    output = OutputFolder(out, inputs=[elmo], parts=[WEIGHTS_FILE, "options.json"])
    model = open_bilm(elmo)
    with output.replacing() as draft:
        write_allennlp(model, draft)
