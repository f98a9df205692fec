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


def language_of(texts: Sequence[str]) -> str:
    """The language of the reviews that hold most of the text, measured in bytes so that scripts weigh alike."""
    sizes: Counter[str] = Counter()
    for text in texts[:: len(texts) // _SAMPLED_TEXTS + 1]:
        start = text[:_SAMPLED_CHARACTERS]
        if any(map(str.isalpha, start)):
            code, _ = _identifier().classify(start)
            sizes[_NAMES.get(code, OTHER)] += len(start.encode(errors="replace"))
    return next((language for language, size in sizes.items() if size > _USUAL_SHARE * sizes.total()), OTHER)
