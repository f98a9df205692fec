"""A teacher's probabilities for unlabelled reviews, as extra training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._folds import content_key
from aspectkit.features.labels._schema import UNKNOWN, AspectSchema
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.system._manifest import MANIFEST
from aspectkit.pipeline.system._saved_model import find_model, read_aspect_system
from aspectkit.pipeline.system._system import System
from aspectkit.pipeline.training._passages import Passage, cut_passages, label_passages, passage_texts, whole_reviews
from aspectkit.support._console import progress
from aspectkit.support._storage import digest, digest_each, digest_files, read_arrays, write_arrays

_REVIEWS_AT_ONCE = 100


def choose_unlabelled(
    corpus: Corpus, unlabelled: Sequence[str], characters: int, seed: int, long_first: bool = True
) -> list[str]:
    """Reviews that are not labelled, up to the budget. With `long_first`, those as long as the labelled ones lead."""
    seen = {content_key(text) for text in corpus.texts}
    texts = list(dict.fromkeys(text for text in unlabelled if text.strip()))
    usual = np.percentile([len(text) for text in corpus.texts], 10) if long_first else 0
    shuffled = [texts[index] for index in np.random.default_rng(seed).permutation(len(texts))]
    chosen = []
    for text in sorted(shuffled, key=lambda text: -min(len(text), usual)):
        if characters <= 0:
            break
        if content_key(text) not in seen:
            chosen.append(text)
            characters -= len(text)
    return chosen


def _taught_rows(schema: AspectSchema, texts: Sequence[str], probabilities: np.ndarray) -> Corpus:
    labels = np.full(probabilities.shape[:2], UNKNOWN)
    return Corpus(schema, tuple(texts), labels, ("",) * len(texts), targets=probabilities)


class Teacher(Protocol):
    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """[N, A, C]"""


@dataclass(frozen=True)
class Teaching:
    """A teacher, the reviews that it is to read, and the folder that keeps what it has read."""

    teacher: Teacher
    schema: AspectSchema
    texts: Sequence[str]
    folder: Path

    def pseudo_labels(self) -> Corpus:
        """Each hundred reviews are cached as soon as the teacher has read them."""
        count = len(self.texts)
        parts = []
        with progress(f"Teacher, {count:,} reviews", count) as report:
            for start in range(0, count, _REVIEWS_AT_ONCE):
                part = self.texts[start : start + _REVIEWS_AT_ONCE]
                if not (file := self.folder / f"{digest(part)}.npz").is_file():
                    write_arrays(file, probabilities=self.teacher.probabilities(part).astype(np.float32))
                parts.append(read_arrays(file)["probabilities"])
                report(start + len(part))
        return _taught_rows(self.schema, self.texts, np.concatenate(parts))


@dataclass(frozen=True)
class PassageTeaching:
    """The teacher reads the unlabelled `texts` and some `labelled` ones, and labels passages of them all."""

    teacher: System
    texts: Sequence[str]
    labelled: Sequence[str]
    seed: int
    folder: Path
    cache: Path

    @cached_property
    def _read(self) -> list[str]:
        return [*self.texts, *self.labelled]

    @cached_property
    def _passages(self) -> list[Passage]:
        return [*whole_reviews(self._read), *cut_passages(self._read, np.random.default_rng(self.seed))]

    @cached_property
    def _probabilities(self) -> np.ndarray:
        passages = self._passages
        key = digest(digest_each(self._read), np.concatenate(passages), np.array([len(each) for each in passages]))
        if not (file := self.folder / f"{key}.npz").is_file():
            write_arrays(file, probabilities=label_passages(self.teacher, self._read, passages, self.cache))
        return read_arrays(file)["probabilities"]

    def pseudo_labels(self) -> Corpus:
        return _taught_rows(self.teacher.schema, self.texts, self._probabilities[: len(self.texts)])

    def passages(self) -> Corpus:
        """They begin with the whole reviews."""
        return _taught_rows(self.teacher.schema, passage_texts(self._passages, self._read), self._probabilities)


def _sample(texts: Sequence[str], characters: int, seed: int) -> list[str]:
    """About this much of the text."""
    shuffled = [texts[index] for index in np.random.default_rng(seed).permutation(len(texts))]
    return shuffled[: np.cumsum([len(text) for text in shuffled]).searchsorted(characters) + 1]


def open_teaching(
    corpus: Corpus, unlabelled: Sequence[str], config: Config, cache: Path
) -> Teaching | PassageTeaching | None:
    """By the saved model that the settings name, if they name one."""
    if not config.distil.teacher:
        return None
    folder = find_model(Path(config.distil.teacher))
    teacher = read_aspect_system(folder, config.device, "teaching", exact=False)
    if teacher.schema != corpus.schema:
        raise InputError(f"{folder}: the teacher was trained on other aspects or labels than these.")
    texts = choose_unlabelled(corpus, unlabelled, config.distil.characters, config.seed)
    if not texts:
        raise InputError("a teacher needs reviews that are not in the labelled file. Give some with --unlabelled.")
    kept = cache / f"teacher-{digest_files([folder / MANIFEST])}"
    if config.folds.student == "passages":
        labelled = _sample(corpus.texts, config.distil.characters, config.seed)
        return PassageTeaching(teacher, texts, labelled, config.seed, kept, cache)
    return Teaching(teacher, corpus.schema, texts, kept)
