"""The words that occur often enough to be learnt."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from aspectkit.features.text._text import Document

UNK = "<unk>"


@dataclass(frozen=True)
class Vocabulary:
    """`<unk>` is word 0 and counts all the rare words; the others follow by falling count."""

    words: tuple[str, ...]
    counts: tuple[int, ...]

    @classmethod
    def build(cls, documents: Iterable[Document], min_count: int) -> "Vocabulary":
        counts: Counter[str] = Counter()
        for document in documents:
            counts.update(document.words)
        rare = counts.pop(UNK, 0) + sum(count for count in counts.values() if count < min_count)
        kept = sorted((word for word in counts if counts[word] >= min_count), key=lambda word: (-counts[word], word))
        return cls((UNK, *kept), (rare, *(counts[word] for word in kept)))

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def number(self, word: str) -> int:
        return self._numbers.get(word, 0)
