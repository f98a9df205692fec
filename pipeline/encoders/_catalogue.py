"""The encoders that the presets use, each with its pinned revision, its terms and its size."""

from dataclasses import dataclass

ENGLISH = "sentence-transformers/all-mpnet-base-v2"
ENGLISH_BERT = "google-bert/bert-base-uncased"
ENGLISH_ENTAILMENT = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
ENGLISH_LARGE = "sentence-transformers/all-roberta-large-v1"
ENGLISH_LARGE_ENTAILMENT = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"
ENGLISH_SMALL = "sentence-transformers/all-MiniLM-L12-v2"
ENGLISH_SMALLEST = "sentence-transformers/all-MiniLM-L6-v2"
CHINESE = "google-bert/bert-base-chinese"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
MULTILINGUAL_ENTAILMENT = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
MULTILINGUAL_LARGE = "FacebookAI/xlm-roberta-large"
MULTILINGUAL_SMALL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

# The licences are those on the models' cards.
_APACHE = "the Apache 2.0 licence"
_MIT = "the MIT licence"
_APACHE_NC = f"{_APACHE}, but it learnt from data with non-commercial terms, such as MS MARCO"
_MIT_NC = f"{_MIT}, but it learnt from data with non-commercial terms, such as ANLI or XNLI"


@dataclass(frozen=True)
class Shape:
    width: int
    layers: int
    vocabulary: int
    can_be_halved: bool = True
    fineness: float = 1.0  # how many pieces its tokenizer makes of one that `count_pieces` counts


@dataclass(frozen=True)
class Entry:
    """`shape` is copied from that revision's config.json, so that a plan can be costed before any download."""

    revision: str
    terms: str
    shape: Shape


CATALOGUE = {
    ENGLISH: Entry("e8c3b32edf5434bc2275fc9bab85f82640a19130", _APACHE_NC, Shape(768, 12, 30_527)),
    ENGLISH_BERT: Entry("86b5e0934494bd15c9632b12f734a8a67f723594", _APACHE, Shape(768, 12, 30_522)),
    ENGLISH_ENTAILMENT: Entry("8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8", _MIT_NC, Shape(768, 12, 128_100)),
    ENGLISH_LARGE: Entry("cf74d8acd4f198de950bf004b262e6accfed5d2c", _APACHE_NC, Shape(1024, 24, 50_265)),
    ENGLISH_LARGE_ENTAILMENT: Entry("cf44676c28ba7312e5c5f8f8d2c22b3e0c9cdae2", _MIT_NC, Shape(1024, 24, 128_100)),
    ENGLISH_SMALL: Entry("a50ef00143b4d5391434df20ae11632588ac25be", _APACHE_NC, Shape(384, 12, 30_522)),
    ENGLISH_SMALLEST: Entry("1110a243fdf4706b3f48f1d95db1a4f5529b4d41", _APACHE_NC, Shape(384, 6, 30_522)),
    CHINESE: Entry("8f23c25b06e129b6c986331a13d8d025a92cf0ea", _APACHE, Shape(768, 12, 21_128)),
    MULTILINGUAL: Entry("4328cf26390c98c5e3c738b4460a05b95f4911f5", _APACHE, Shape(768, 12, 250_002)),
    MULTILINGUAL_ENTAILMENT: Entry(
        "8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c", _MIT_NC, Shape(768, 12, 251_000, fineness=1.3)
    ),
    MULTILINGUAL_LARGE: Entry("c23d21b0620b635a76227c604d44e43a9f0ee389", _MIT, Shape(1024, 24, 250_002)),
    MULTILINGUAL_SMALL: Entry("e8f8c211226b894fcb81acc59f3b34ba3efd5f42", _APACHE, Shape(384, 12, 250_037)),
}


def is_multilingual(source: str | None) -> bool:
    """An encoder that is not listed here may read any language."""
    return source not in CATALOGUE or source in (
        MULTILINGUAL,
        MULTILINGUAL_ENTAILMENT,
        MULTILINGUAL_LARGE,
        MULTILINGUAL_SMALL,
    )
