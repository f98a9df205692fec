"""Whether reviews are in one of the two languages that have an encoder of their own."""

import re
from collections.abc import Sequence

CHINESE = "Chinese"
ENGLISH = "English"
OTHER = "other or mixed languages"

# Common in English, and rare in the other languages that are written in Latin letters.
_ENGLISH_WORDS = re.compile(
    r"\b(?:the|and|this|that|it|with|were|are|you|they|my|our|but|not|very|have|has|would|from|there|good|great|bad)\b"
)
_USUAL_SHARE = 0.8
_TELLING_LENGTH = 30  # a shorter text may be English and have none of those words


def _is_chinese(text: str) -> bool:
    """Japanese has Chinese characters too, but also kana."""
    han = len(re.findall("[\u3400-\u9fff]", text))
    return han > 0 and 10 * len(re.findall("[\u3040-\u30ff]", text)) < han


def language_of(texts: Sequence[str]) -> str:
    """The language of the reviews that hold most of the text, measured in bytes so that scripts weigh alike."""
    sizes = dict.fromkeys((CHINESE, ENGLISH, OTHER), 0)
    for text in texts[:: len(texts) // 1000 + 1]:
        start = text[:300].lower()
        language = CHINESE if _is_chinese(start) else ENGLISH if _ENGLISH_WORDS.search(start) else OTHER
        if language == OTHER and start.isascii() and len(start) < _TELLING_LENGTH:
            continue
        sizes[language] += len(start.encode(errors="replace"))
    usual = max(sizes, key=sizes.__getitem__)
    return usual if sizes[usual] > _USUAL_SHARE * sum(sizes.values()) else OTHER
