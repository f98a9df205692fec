"""The plan and the rows with which an ordinary network learns from the teacher, and from any true labels."""

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._schema import ABSENT, UNKNOWN
from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.embedding._sentences import SentenceEncoder
from aspectkit.pipeline.models import _encoders
from aspectkit.pipeline.runtime._sizing import choose_device
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._presets import Plan, make_plan, merge
from aspectkit.pipeline.weak._brief import Brief
from aspectkit.pipeline.weak._clauses import Clauses, has_chinese
from aspectkit.pipeline.weak._entailment import Judge
from aspectkit.pipeline.weak._judging import judged_verdicts
from aspectkit.pipeline.weak._mentions import find_mentions
from aspectkit.pipeline.weak._reading import Reading, read
from aspectkit.pipeline.weak._teacher import Teacher
from aspectkit.pipeline.weak._terms import is_remainder, names
from aspectkit.pipeline.weak._tones import find_tones
from aspectkit.support._console import note

_ENGLISH = re.compile(r"\b(the|and|is|was|it|to|of|this|very|not|for|you|with)\b", re.IGNORECASE)
_MOST_CHARACTERS = 2_500_000
_MOST_REVIEWS = 40_000
_EXCERPTS = 16_000
_STAND_INS = 3000
_TRUE_WEIGHT = 5.0


def _default_encoder(brief: Brief) -> str:
    """The English one reads English better, and nothing else."""
    reviews = list(brief.ratings)
    sample = [review[:500] for review in reviews[:: len(reviews) // 1000 + 1]]
    english = np.mean([bool(_ENGLISH.search(review)) for review in sample]) > 0.6
    chinese_names = any(all(map(has_chinese, names(aspect))) for aspect in brief.description.aspects)
    return _encoders.ENGLISH if english and not chinese_names else _encoders.MULTILINGUAL_SMALL


def student_plan(plan: Plan, brief: Brief) -> Plan:
    """True labels are held out in turn, so that all of them calibrate. Without any, one network is enough."""
    if plan.config.distil.teacher:
        raise InputError("a description and --teacher cannot both teach one model. Leave one out.")
    if plan.preset == "auto" or any(member.model != "neural" for member in plan.members.values()):
        raise InputError(f"the preset {plan.preset}, as set, cannot learn from a description. Use --preset fast.")
    student = {
        "vectors": {"encoder": _default_encoder(brief), "width": 256, "budget": 6_000_000},
        "folds.count": 4 if brief.labelled else 1,
        "training": {"steps": 3000, "batch": 32, "rate": 3e-3, "true_epochs": 12 if brief.labelled else 0},
        "decision.metric": "macro_f1" if brief.description.official else "pair_f1",
    }
    return make_plan(plan.preset, merge(student, plan.settings))


def _chosen_reviews(brief: Brief, rng: np.random.Generator) -> list[str]:
    """Those that the teacher labels. Any others still shape the word vectors."""
    reviews = list(brief.ratings)
    shuffled = [reviews[row] for row in rng.permutation(len(reviews))[:_MOST_REVIEWS]]
    characters = np.cumsum([len(review) for review in shuffled])
    return shuffled[: np.searchsorted(characters, _MOST_CHARACTERS) + 1]


def _passages(clauses: Clauses, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """Ranges of clauses: the whole reviews, whose number is also returned, and then excerpts of one to three.

    An excerpt shows the network which words a label comes from, and what a short review looks like.
    """
    bounds = np.searchsorted(clauses.review, np.arange(clauses.review[-1] + 2))
    whole = [(start, end) for start, end in pairwise(bounds.tolist()) if start < end]
    starts = rng.permutation(len(clauses))[:_EXCERPTS]
    ends = np.minimum(starts + rng.integers(1, 4, len(starts)), bounds[clauses.review[starts] + 1])
    excerpts = sorted(set(zip(starts.tolist(), ends.tolist(), strict=True)) - set(whole))
    return np.array([*whole, *excerpts]), len(whole)


def _give_account(teacher: Teacher, reading: Reading, targets: np.ndarray) -> None:
    shares = (targets[..., ABSENT] < 0.5).mean(0)
    note("The teacher finds each aspect in this share of the reviews, and nearest to these words:")
    for aspect, share, words in zip(teacher.aspects, shares, teacher.mentions.grown_words, strict=True):
        note(f"  {aspect.name}: {share:.0%}  {' '.join(words)}".rstrip())
    for aspect, share, matched in zip(teacher.aspects, shares, reading.matches.sum(0), strict=True):
        if not share:
            note(f"Warning: {aspect.name} matches nothing in these reviews. Give it `words` that reviewers use.")
        elif not (matched or is_remainder(aspect)):
            note(f"Warning: {aspect.name} matches no review by its name or words, and is found by likeness alone.")


def _weak_rows(brief: Brief, encoder: SentenceEncoder, judge: Judge | None, seed: int) -> Corpus:
    """With targets and no labels. The whole reviews come first."""
    rng = np.random.default_rng(seed)
    aspects = brief.description.aspects
    reviews = _chosen_reviews(brief, rng)
    clauses = Clauses.of(reviews)
    reading = read(clauses, aspects, encoder, seed)
    judged = judged_verdicts(reading, judge, np.random.default_rng(seed)) if judge else None
    tones = find_tones(reading, np.array([brief.ratings[review] for review in reviews]), judged)
    teacher = Teacher(aspects, clauses, find_mentions(reading, aspects, tones), tones)
    passages, whole = _passages(clauses, rng)
    targets = teacher.probabilities(passages)
    _give_account(teacher, reading, targets[:whole])

    texts = [reviews[clauses.review[start]] for start, _ in passages]
    for row in range(whole, len(passages)):
        start, end = passages[row]
        texts[row] = texts[row][clauses.span[start, 0] : clauses.span[end - 1, 1]]
    labels = np.full(targets.shape[:2], UNKNOWN)
    return Corpus(brief.description.schema, tuple(texts), labels, ("the teacher",) * len(texts), targets=targets)


def _with_stand_ins(weak: Corpus, brief: Brief, seed: int) -> Corpus:
    """Rows to hold out where no true label is. Their labels are drawn by the teacher's probabilities, since its
    likeliest ones would calibrate the model to be surer than the teacher is.
    """
    assert weak.targets is not None
    rows = np.flatnonzero([text in brief.ratings for text in weak.texts])[:_STAND_INS]
    draws = np.random.default_rng(seed).random((len(rows), len(weak.schema.aspects), 1))
    labels = weak.labels.copy()
    labels[rows] = (weak.targets[rows].cumsum(-1)[..., :-1] <= draws).sum(-1)
    return replace(weak, labels=labels)


def _open_judge(config: Config, cache: Path) -> Judge | None:
    """English has one by default, beside the default encoder. That one is passed over if it cannot be had."""
    named = config.distil.judge
    source = _encoders.ENGLISH_ENTAILMENT if named is None and config.vectors.encoder == _encoders.ENGLISH else named
    if not source:
        return None
    note(f"Judge of polarity: {source}")
    try:
        return Judge(source, choose_device(config.device), cache)
    except InputError as error:
        if named:
            raise
        note(f"Warning: going on without it, so more polarities will be wrong. {error}")
        return None


def student_data(plan: Plan, brief: Brief, cache: Path) -> TrainingData:
    """`plan` is from `student_plan`."""
    config = plan.config
    note(f"Teacher: {config.vectors.encoder}")
    encoder = SentenceEncoder(str(config.vectors.encoder), choose_device(config.device), cache)
    weak = _weak_rows(brief, encoder, _open_judge(config, cache), config.seed)
    unlabelled = list(brief.ratings)
    if not brief.labelled:
        return TrainingData(
            _with_stand_ins(weak, brief, config.seed), None, brief.text_column, unlabelled, checked=False
        )
    true = brief.labelled.train
    known = {text for text, labels in zip(true.texts, true.labels, strict=True) if (labels != UNKNOWN).all()}
    weak = weak.take([row for row, text in enumerate(weak.texts) if text not in known])
    rows = replace(true, weights=np.full(len(true), _TRUE_WEIGHT)) + replace(weak, ids=("",) * len(weak))
    return replace(brief.labelled, train=rows, unlabelled=unlabelled)
