"""The language of a set of reviews, as far as the choice of an encoder needs it."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

CHINESE = "Chinese"
ENGLISH = "English"
OTHER = "other or mixed languages"

_NAMES = {"zh": CHINESE, "en": ENGLISH}
# Given every language to choose from, the identifier takes short reviews for Cantonese or Nigerian Pidgin.
_CANDIDATES = "zh en ja ko es pt fr de it nl sv da pl cs ro hu fi tr ru uk el ar he hi th vi id"
_SAMPLED_TEXTS = 500
_SAMPLED_CHARACTERS = 300
_USUAL_SHARE = 0.8


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages(_CANDIDATES.split())
    return identifier


def _sizes(texts: Sequence[str]) -> Counter[str]:
    """How much of a sample is in each language, by ISO code. It is measured in bytes, so that scripts weigh alike."""
    sizes: Counter[str] = Counter()
    for text in texts[:: len(texts) // _SAMPLED_TEXTS + 1]:
        start = text[:_SAMPLED_CHARACTERS]
        if any(map(str.isalpha, start)):
            code, _ = _identifier().classify(start)
            sizes[code] += len(start.encode(errors="replace"))
    return sizes


def language_code(texts: Sequence[str]) -> str:
    """The ISO code of the commonest language, or "en" if there are no letters."""
    sizes = _sizes(texts)
    return max(sizes, key=sizes.__getitem__, default="en")


def language_of(texts: Sequence[str]) -> str:
    """Chinese or English if that holds nearly all of the text."""
    sizes = _sizes(texts)
    return next((name for code, name in _NAMES.items() if sizes[code] > _USUAL_SHARE * sizes.total()), OTHER)
