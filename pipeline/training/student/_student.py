"""The student: one clause network that learns from a teacher's reviews and passages, and from the true labels."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.text._language import CHINESE, language_of
from aspectkit.features.vectors._clauses import CLAUSE_WORDS, ClauseInputs
from aspectkit.features.vectors._word_vectors import WordVectors, distinct_words
from aspectkit.pipeline.models._model import Fold, with_folds
from aspectkit.pipeline.models._trainer import Trainer
from aspectkit.pipeline.models.aspects._clause_model import WEIGHTS, ClauseModel, word_cutter
from aspectkit.pipeline.models.aspects._clause_set import ClauseSet
from aspectkit.pipeline.models.aspects._neural import NeuralModel
from aspectkit.pipeline.nn._clause_network import ClauseNetwork
from aspectkit.pipeline.settings._presets import changed
from aspectkit.pipeline.training._fold_jobs import fitting, is_finished
from aspectkit.pipeline.training.student._clause_examples import Examples, clause_examples
from aspectkit.pipeline.training.student._phrases import written_phrases
from aspectkit.pipeline.training.student._teacher import Teacher, cut_passages, leading, like_labelled, passage_texts
from aspectkit.support._console import note, progress
from aspectkit.support._storage import digest, digest_each
from aspectkit.support._tensors import read_weights, write_weights
from aspectkit.support._threads import mixed_precision

# The schedules, the cuts and the further text were chosen by the student's distance from `best` on unlabelled reviews
# (docs/benchmarks.md). The folds cut less often, so that `fast` spends no longer on its student than on them.
_EPOCHS = 3
_SCHEDULE = {"rate": 6e-3, "schedule": "linear", "weight_decay": 0.1, "average": 0.0, "select": "last"}
_LAST_EPOCHS = {"epochs": 2, "batch": 64, "rate": 1e-3}
_SHORT_IN_LAST_EPOCHS = 2  # for each whole review, or the network would unlearn them
_CUTS, _CUTS_BY_FOLDS, _CUTS_READ_ANEW = 6, 3, 1
_FURTHER_TEXT = 2  # times `distil.characters`
_STEPS = 2.5  # times a fold's: the student's are cheaper, and start from nothing
_FEWEST_STEPS = 300
_RARE_LABEL_WEIGHT = 5.0  # of labelled reviews that the teacher's outnumber ten to one
_MONITORED = 200  # reviews


@dataclass(frozen=True)
class Distillation:
    """What a student learns from. The `folds` lend it their word vectors and label single clauses.

    Without a `teacher`, they are the teacher too. With one, `taught` holds the reviews that it has labelled already.
    """

    folds: NeuralModel
    labelled: Corpus
    unlabelled: Sequence[str]
    teacher: Teacher | None = None
    taught: Corpus | None = None

    @property
    def _has_few_labels(self) -> bool:
        return 10 * len(self.labelled) < len(self.taught or ())

    @property
    def _matches_words(self) -> bool:
        """A segmenter or a dictionary that the user has chosen stays."""
        segmenter = self.folds.segmenter
        texts = [*self.labelled.texts, *(self.taught.texts if self.taught else ())]
        return segmenter.kind == "jieba" and not segmenter.dictionary and language_of(texts) == CHINESE

    def _labelled_examples(self, teacher: Teacher, count: int) -> Examples:
        """A true label counts as much as the teacher's probabilities, which the first `count` reviews get."""
        texts = list(self.labelled.texts)
        weight = _RARE_LABEL_WEIGHT if self._has_few_labels else 1.0
        targets = weight * self.labelled.weighted_targets()
        if count:
            targets[:count] += teacher.review_probabilities(texts[:count])
        return Examples(texts, weight * targets / targets.sum(-1, keepdims=True).clip(1e-9))

    def examples(self, rng: np.random.Generator) -> tuple[Examples, int]:
        """With the number of whole reviews, which come first."""
        teacher = self.teacher or Teacher({"folds": self.folds})
        characters = self.folds.config.distil.characters
        unlabelled = like_labelled(self.unlabelled, self.labelled.texts)
        sample, chosen = leading(self.labelled.texts, characters), leading(unlabelled, characters)

        examples = self._labelled_examples(teacher, len(sample) if self.teacher else len(self.labelled))
        if self.taught:
            examples += Examples(list(self.taught.texts), self.taught.weighted_targets())
        elif chosen:
            examples += Examples(chosen, teacher.review_probabilities(chosen))
        reviews = examples

        cuts = _CUTS_BY_FOLDS if not self.teacher else _CUTS if teacher.reuses_vectors else _CUTS_READ_ANEW
        readings = [(teacher, [*sample, *reviews.texts[len(self.labelled) :]])]
        if quickest := teacher.quickest_member():  # the student gains most from words that it has not met
            readings.append((quickest, leading(unlabelled[len(chosen) :], _FURTHER_TEXT * characters)))
        for reader, texts in readings:
            if passages := cut_passages(texts, cuts, rng):
                examples += Examples(passage_texts(passages, texts), reader.passage_probabilities(texts, passages))

        known = self.labelled + self.taught if self.taught and self._has_few_labels else self.labelled
        scores = reviews.targets[: len(known)]
        return examples + clause_examples(self.folds, known, scores, self.unlabelled, rng), len(reviews.texts)

    def _fit(self, network: ClauseNetwork, words: WordVectors, key: str, folder: Path) -> None:
        config = network.config
        rng = np.random.default_rng(config.seed)
        with nullcontext() if self.teacher else mixed_precision(network.device):  # as the folds have learnt
            examples, reviews = self.examples(rng)
        rows = np.arange(len(examples.texts))
        fold = Fold(key, config.seed, rows, rows[:_MONITORED], examples.targets.argmax(-1), examples.targets)
        network.mean.copy_(self.folds.networks[0].mean)
        network.scale.copy_(self.folds.networks[0].scale)

        usual = config.training
        assert usual.epochs and usual.batch
        trained_on = len(self.labelled) + len(self.taught or ())
        steps = _STEPS * min(usual.epochs * trained_on / usual.batch, usual.max_steps or math.inf)
        batch = math.ceil(_EPOCHS * len(rows) / max(steps, _FEWEST_STEPS))
        schedule = _SCHEDULE | {"epochs": _EPOCHS, "batch": batch, "max_steps": None}
        with progress("Teaching the clause network", 1) as report:
            inputs = ClauseInputs.of(examples.texts, word_cutter(config, self.folds.segmenter, words), words)
            network.config = changed(config, {"training": schedule})
            Trainer(network, ClauseSet(inputs, fold)).fit(folder / "checkpoint.safetensors", report)
            # Passages and clauses are shorter than real reviews, so those have the last word.
            network.config = changed(network.config, {"training": _LAST_EPOCHS})
            short = rng.permutation(rows[np.diff(inputs.bounds) <= CLAUSE_WORDS])[: _SHORT_IN_LAST_EPOCHS * reviews]
            last = ClauseSet(inputs, replace(fold, training=np.union1d(rows[:reviews], short)))
            Trainer(network, last).fit(folder / "checkpoint-last.safetensors", lambda share: None)

    def _words(self) -> WordVectors:
        """The folds', with the words of the written phrases first: the network tunes only the leading vectors."""
        words = self.folds.embedders.words
        assert words
        phrases = self.folds.segmenter.segment_all(written_phrases(self.labelled.schema)[0])
        every = list(dict.fromkeys([words.words[0], *distinct_words(phrases)[0], *words.words]))
        return WordVectors(tuple(every), words.lookup(every))

    def student(self, fold_keys: Sequence[str], folder: Path) -> ClauseModel:
        """The keys stand for the labelled rows, the settings and all that the teacher has told the folds."""
        folds, schema = self.folds, self.labelled.schema
        config = changed(with_folds(folds.config, 1), {"folds.matches_words": self._matches_words})
        words = self._words()
        inputs = (fold_keys, digest_each(self.unlabelled), config.distil.characters, words.words)
        key = digest(*inputs, _SCHEDULE, _LAST_EPOCHS)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)
            network = ClauseNetwork(config, words, *schema.shape).to(folds.networks[0].device)

        if is_finished(key, folder):
            note("The clause network is already taught")
            network.load_weights(read_weights(folder / WEIGHTS))
        else:
            with fitting(key, config.for_fold(), folder):
                self._fit(network, words, key, folder)
                write_weights(folder / WEIGHTS, network.weights())

        return ClauseModel.of(config, folds.segmenter, network.moved(words), network)
