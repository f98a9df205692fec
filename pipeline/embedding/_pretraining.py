"""The stages that need no labels: vocabulary, skip-gram vectors and ELMo. Each is kept in the cache and done once."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from aspectkit.elmo._bilm import BiLM
from aspectkit.elmo._embedder import Elmo, layer_mix
from aspectkit.elmo._folder import open_bilm
from aspectkit.elmo._options import SIZES
from aspectkit.elmo._pretrain import Schedule, pretrain
from aspectkit.errors import InputError
from aspectkit.features.tables._decoding import read_lines
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.text._text import Document
from aspectkit.features.text._vocabulary import Vocabulary
from aspectkit.features.vectors._word_vectors import WordVectors, train_word_vectors
from aspectkit.pipeline.embedding._inputs import Embedders
from aspectkit.pipeline.encoders._encoder import CPU, Encoder
from aspectkit.pipeline.encoders._halves import layers_of
from aspectkit.pipeline.runtime._sizing import choose_device
from aspectkit.pipeline.settings._config import Config, Text
from aspectkit.support._console import note
from aspectkit.support._storage import digest, digest_each, new_folder


def open_segmenter(settings: Text) -> Segmenter:
    segmenter = Segmenter.named(
        settings.segmenter, read_lines(Path(settings.dictionary)) if settings.dictionary else ()
    )
    note(f"Segmenter: {segmenter}")
    return segmenter


class Pretraining:
    """`config` has been through `sized`. The text is segmented only if some stage is not in the cache."""

    def __init__(self, texts: Sequence[str], segmenter: Segmenter, config: Config, cache: Path) -> None:
        self.texts, self.segmenter, self.config, self.cache = sorted(set(texts)), segmenter, config, cache
        self.key = digest(digest_each(self.texts), segmenter.fingerprint, config.text.min_count)
        self.device = choose_device(config.device)

    @cached_property
    def _documents(self) -> list[Document]:
        return self.segmenter.segment_all(self.texts)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        vocabulary = Vocabulary.build(self._documents, self.config.text.min_count)
        note(
            f"Vocabulary: {len(vocabulary) - 1:,} words seen {self.config.text.min_count} times or more in "
            f"{sum(vocabulary.counts):,}; {vocabulary.counts[0]:,} are <unk>"
        )
        return vocabulary

    def word_vectors(self) -> WordVectors:
        settings, seed = self.config.vectors, self.config.seed
        folder = self.cache / f"skipgram-{digest(self.key, settings.width, settings.budget, seed)}"
        if folder.is_dir():
            note("Skip-gram vectors: already trained")
            return WordVectors.load(folder)
        vectors = train_word_vectors(self._documents, self._vocabulary, settings.width, settings.budget, seed)
        with new_folder(folder) as draft:
            vectors.save(draft)
        return vectors

    def bilm(self, folder: Path | None = None) -> BiLM:
        elmo = self.config.elmo
        assert elmo.size and elmo.epochs and elmo.rate
        schedule = Schedule(elmo.epochs, elmo.max_steps, elmo.batch_words, elmo.rate, elmo.negatives, self.config.seed)
        folder = folder or self.cache / f"elmo-{digest(self.key, elmo.size, asdict(schedule))}{'-unk' * elmo.unknown}"
        options = SIZES[elmo.size]
        return pretrain(self._documents, self._vocabulary, options, schedule, folder, self.device, elmo.unknown)

    def embedders(self) -> Embedders:
        config = self.config
        bert = Encoder.of(config.bert, self.device) if config.bert.enabled else None
        elmo = None
        if config.elmo.enabled:
            bilm = open_bilm(Path(config.elmo.folder)) if config.elmo.folder else self.bilm()
            elmo = Elmo(bilm, config.elmo.mix, self.device)
        words = self.word_vectors() if config.vectors.enabled else None
        return Embedders(words, elmo, bert, bool(config.bert.tune), config.text.max_words)


def check_sources(config: Config) -> None:
    """Open the encoder and the ELMo that sized settings name, so that a mistake shows before anything slow."""
    if not (config.vectors.enabled or config.elmo.enabled or config.bert.enabled):
        raise InputError("a neural model needs at least one of vectors.enabled, elmo.enabled and bert.enabled.")
    bert = Encoder.of(config.bert, CPU) if config.bert.enabled else None
    if bert and config.bert.tune not in (0, "all"):
        layers_of(bert.model)
    if config.elmo.enabled:
        options = open_bilm(Path(config.elmo.folder)).options if config.elmo.folder else SIZES[str(config.elmo.size)]
        layer_mix(config.elmo.mix, options.layers + 1)
