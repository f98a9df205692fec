"""What a description says of an aspect, as terms to look for."""

import re
from collections.abc import Sequence

import numpy as np

from aspectkit.features.labels._description import Aspect
from aspectkit.features.text._text import normalise
from aspectkit.pipeline.weak._clauses import has_chinese

_NAME_PARTS = re.compile(r"[/,，、&]| and | or |(?<=..)[与和及](?=..)")
_REMAINDER = re.compile(r"misc|miscellaneous|others?|其他|其它")
_OVERALL = re.compile(
    r"general|overall( (experience|impression|satisfaction|rating))?|(总体|整体|综合)(感受|评价|体验|印象)?"
)
_SENTENCES = re.compile(r"[。\n]|\. ")


def _plain(text: str) -> str:
    return normalise(re.sub(r"[\s_#]+", " ", text)).lower().strip()


def _in_script(texts: Sequence[str], chinese: bool) -> list[str]:
    """Those in the reviews' script, if any is."""
    return [text for text in texts if has_chinese(text) == chinese] or list(texts)


def names(aspect: Aspect) -> list[str]:
    """Its name and titles. One such as "food and drink" is two."""
    parts = [_plain(part) for name in (aspect.name, *aspect.titles.values()) for part in _NAME_PARTS.split(name)]
    return [part for part in parts if part] or [aspect.name]


def terms(aspect: Aspect) -> list[str]:
    return list(dict.fromkeys([*names(aspect), *filter(None, map(_plain, aspect.words))]))


def queries(aspect: Aspect, chinese: bool) -> list[str]:
    """The terms and the sentences of its description, for the encoder to read."""
    sentences = [sentence.strip() for sentence in _SENTENCES.split(aspect.description) if sentence.strip()]
    return _in_script([*terms(aspect), *sentences], chinese)


def is_remainder(aspect: Aspect) -> bool:
    """Whether it stands for all that the other aspects leave."""
    return any(map(_REMAINDER.fullmatch, names(aspect)))


def is_overall(aspect: Aspect) -> bool:
    """Whether it stands for the review as a whole."""
    return any(map(_OVERALL.fullmatch, names(aspect)))


def _pattern(term: str) -> str:
    """Chinese matches anywhere, and other words whole, with or without an English ending."""
    if has_chinese(term):
        return re.escape(term)
    stem = re.sub(r"(?<=[a-z]{3}[^aisu\W])s$", "", term)
    return rf"(?<![^\W\u3400-\u9fff]){re.escape(stem)}(?:s|es|d|ed|ing|ly)?(?![^\W\u3400-\u9fff])"


def find_matches(aspects: Sequence[Aspect], texts: Sequence[str]) -> np.ndarray:
    """[texts, A]: whether a text, in its normal form, holds one of the aspect's terms."""
    lowered = [text.lower() for text in texts]
    matches = np.zeros((len(texts), len(aspects)), dtype=bool)
    for column, aspect in enumerate(aspects):
        pattern = re.compile("|".join(map(_pattern, terms(aspect))))
        matches[:, column] = [bool(pattern.search(text)) for text in lowered]
    return matches
