"""A teacher's probabilities for unlabelled reviews, as extra training rows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._folds import content_key
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.system._saved_model import MANIFEST, find_model, read_aspect_system
from aspectkit.support._console import progress
from aspectkit.support._storage import digest, digest_files, read_arrays, write_arrays

_REVIEWS_AT_ONCE = 100


def choose_unlabelled(corpus: Corpus, unlabelled: Sequence[str], characters: int, seed: int) -> list[str]:
    """Reviews that are not labelled, those as long as the labelled ones first, up to the budget."""
    seen = {content_key(text) for text in corpus.texts}
    texts = list(dict.fromkeys(text for text in unlabelled if text.strip()))
    usual = np.percentile([len(text) for text in corpus.texts], 10)
    shuffled = [texts[index] for index in np.random.default_rng(seed).permutation(len(texts))]
    chosen = []
    for text in sorted(shuffled, key=lambda text: -min(len(text), usual)):
        if characters <= 0:
            break
        if content_key(text) not in seen:
            chosen.append(text)
            characters -= len(text)
    return chosen


def taught_rows(corpus: Corpus, unlabelled: Sequence[str], config: Config, cache: Path) -> tuple[list[str], np.ndarray]:
    """Reviews and their targets [N, A, C]. Each hundred is cached as soon as the teacher has read it."""
    if not config.distil.teacher:
        return [], np.zeros((0, *corpus.schema.shape), dtype=np.float32)
    folder = find_model(Path(config.distil.teacher))
    teacher = read_aspect_system(folder, config.device, "teaching")
    if teacher.schema != corpus.schema:
        raise InputError(f"{folder}: the teacher was trained on other aspects or labels than these.")
    texts = choose_unlabelled(corpus, unlabelled, config.distil.characters, config.seed)
    if not texts:
        raise InputError("a teacher needs reviews that are not in the labelled file. Give some with --unlabelled.")
    place, parts = cache / f"teacher-{digest_files([folder / MANIFEST])}", []
    with progress(f"Teacher, {len(texts):,} reviews", len(texts)) as report:
        for start in range(0, len(texts), _REVIEWS_AT_ONCE):
            part = texts[start : start + _REVIEWS_AT_ONCE]
            if not (file := place / f"{digest(part)}.npz").is_file():
                write_arrays(file, probabilities=teacher.probabilities(part).astype(np.float32))
            parts.append(read_arrays(file)["probabilities"])
            report(start + len(part))
    return texts, np.concatenate(parts)
