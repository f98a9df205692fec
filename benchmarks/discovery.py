"""How many gold aspects `discover` and BERTopic find: python benchmarks/discovery.py [DATA ...]

Each reads the text of a training file, without its labels, and proposes lists of words. A list marks the reviews that
have one of its words. Lists and gold aspects are paired one to one, for the largest sum of phi coefficients between
those marks and the gold mentions. An aspect is found if its phi is at least 0.4.

The row `written` sums over the reader's model-written domains of the pattern WRITTEN that have enough reviews.
BERTopic runs where it is installed. It clusters a random sample of the clauses, and has the best of four list lengths.
"""

import random
import re
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from common import DATA, ROOT, TRAIN, chosen, once, read_corpus
from scipy.optimize import linear_sum_assignment
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from aspectkit.features.labels._schema import ABSENT
from aspectkit.features.text._text import clauses, normalise
from aspectkit.pipeline.discovery._discovery import MAX_ASPECTS, MIN_REVIEWS, discover_aspects
from aspectkit.pipeline.discovery._terms import words_pattern
from aspectkit.pipeline.suggest._words import words_of

FILES = {
    "fsauor": TRAIN,
    "cars": DATA / "domains" / "cars" / "train.csv",
    "semeval14": DATA / "domains" / "semeval14" / "train.xml",
    "semeval16_es": DATA / "domains" / "semeval16_es" / "train.xml",
    **{name: DATA / "plain" / name / "train.csv" for name in ("apps", "courses", "hotels", "restaurants")},
}
WRITTEN = r"(en|zh)_x(?!airline|dentist|kinds).*"  # the method was set on the first two, and kinds are no aspects
MIN_PHI = 0.4
ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CLAUSES = 6000
LIST_LENGTHS = (1, 3, 5, 10)


def topic_terms(text: str) -> list[str]:
    return [word for word in words_of(normalise(text)) if len(word) > 1 and word not in ENGLISH_STOP_WORDS]


def bertopic_lists(texts: Sequence[str]) -> dict[str, list[list[str]]]:
    """All its topics, the largest first; and the same merged into as many as `discover` gives."""
    from bertopic import BERTopic
    from bertopic.vectorizers import ClassTfidfTransformer
    from umap import UMAP

    distinct = list(dict.fromkeys(text[start:end] for text in texts for start, end in clauses(text)))
    sample = random.Random(0).sample(distinct, min(CLAUSES, len(distinct)))
    model = BERTopic(
        embedding_model=ENCODER,
        umap_model=UMAP(n_neighbors=15, n_components=5, min_dist=0, metric="cosine", random_state=0),
        vectorizer_model=CountVectorizer(analyzer=topic_terms),
        ctfidf_model=ClassTfidfTransformer(reduce_frequent_words=True),
    )

    def lists() -> list[list[str]]:
        topics = [words for topic, words in sorted(model.get_topics().items()) if topic >= 0]
        return [[word for word, _ in words if word] for words in topics if words[0][0]]

    model.fit(sample)
    every = lists()
    model.reduce_topics(sample, MAX_ASPECTS + 1)  # one is the outliers
    return {"all": every, "merged": lists()}


def read_written(file: Path) -> tuple[list[str], np.ndarray]:
    """The reviews of a model-written domain, and which aspects each mentions."""
    header, _, body = file.read_text(encoding="utf-8").partition("\n---\n")
    names = [name.strip() for name in re.findall(r"^[^#\n][^:\n]*", header, re.MULTILINE)]
    texts, mentions = [], []
    for review in re.split(r"\n(?!>)", body.strip()):
        lines = [line.lstrip(">").rpartition("|") for line in review.splitlines()]
        marked = {mark.strip()[:-1] for _, _, marks in lines for mark in marks.split(";")}
        texts.append("".join(text for text, _, _ in lines))
        mentions.append([name in marked for name in names])
    return texts, np.array(mentions)


def paired_phis(lists: Sequence[Sequence[str]], texts: Sequence[str], mentions: np.ndarray) -> np.ndarray:
    """For each gold aspect, the phi of the list that it is paired with, or 0."""
    normal = [normalise(text).lower() for text in texts]
    marks = [[bool(pattern.search(text)) for text in normal] for pattern in map(words_pattern, lists)]
    with np.errstate(invalid="ignore"):
        phi = np.nan_to_num(np.corrcoef(marks, mentions.T)[: len(lists), len(lists) :])
    rows, columns = linear_sum_assignment(phi, maximize=True)
    return np.bincount(columns, phi[rows, columns], minlength=mentions.shape[1])


def our_phis(texts: Sequence[str], mentions: np.ndarray) -> np.ndarray:
    return paired_phis([aspect.words for aspect, _, _ in discover_aspects(texts).proposals], texts, mentions)


def their_phis(name: str, texts: Sequence[str], mentions: np.ndarray) -> Iterator[np.ndarray]:
    topics = once(f"bertopic-{name}", partial(bertopic_lists, texts))
    for lists in (topics["all"][:MAX_ASPECTS], topics["merged"], topics["all"]):
        tried = [paired_phis([words[:length] for words in lists], texts, mentions) for length in LIST_LENGTHS]
        yield max(tried, key=summary)


def summary(phis: np.ndarray) -> tuple[int, float]:
    return int((phis >= MIN_PHI).sum()), float(phis.mean())


def results(name: str) -> list[np.ndarray]:
    if name == "written":
        files = sorted((ROOT / "pipeline" / "reader" / "written").glob("*.txt"))
        domains = [read_written(file) for file in files if re.fullmatch(WRITTEN, file.name)]
        return [np.concatenate([our_phis(*domain) for domain in domains if len(set(domain[0])) >= MIN_REVIEWS])]
    corpus = read_corpus(FILES[name])
    gold = corpus.texts, corpus.labels != ABSENT
    return [our_phis(*gold), *(their_phis(name, *gold) if find_spec("bertopic") else ())]


if __name__ == "__main__":
    print("| Data | Gold aspects | `discover` | BERTopic, largest | BERTopic, merged | BERTopic, all |")
    print("|---|---|---|---|---|---|")
    for name in chosen([*FILES, "written"]):
        phis = results(name)
        cells = [f"{found} ({mean:.2f})" for found, mean in map(summary, phis)]
        print(f"| {name} | {len(phis[0])} | {' | '.join(cells)} |", flush=True)
