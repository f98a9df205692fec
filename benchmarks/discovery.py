"""How many gold aspects `discover` and BERTopic find: python benchmarks/discovery.py [DATA ...]

Each reads the text of a training file, without its labels, and proposes lists of words. A list marks the reviews that
have one of its words. Lists and gold aspects are paired one to one, for the largest sum of phi coefficients between
those marks and the gold mentions. An aspect is found if its phi is at least 0.4.

BERTopic clusters a random sample of the clauses, and has the best of four lengths for its lists.
"""

import random
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from common import DATA, TRAIN, chosen, once, read_corpus
from scipy.optimize import linear_sum_assignment
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._schema import ABSENT
from aspectkit.features.text._text import clauses, normalise
from aspectkit.pipeline.discovery._clauses import words_of
from aspectkit.pipeline.discovery._discovery import MAX_ASPECTS, discover_aspects, words_pattern

FILES = {
    "fsauor": TRAIN,
    "cars": DATA / "domains" / "cars" / "train.csv",
    "semeval14": DATA / "domains" / "semeval14" / "train.xml",
}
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


def score(lists: Sequence[Sequence[str]], corpus: Corpus) -> dict[str, Any]:
    texts = [normalise(text).lower() for text in corpus.texts]
    marks = [[bool(pattern.search(text)) for text in texts] for pattern in map(words_pattern, lists)]
    mentions = (corpus.labels != ABSENT).T
    with np.errstate(invalid="ignore"):
        phi = np.nan_to_num(np.corrcoef(marks, mentions)[: len(lists), len(lists) :])
    paired = phi[linear_sum_assignment(phi, maximize=True)]
    return {"found": int((paired >= MIN_PHI).sum()), "phi": paired.sum() / len(mentions), "lists": len(lists)}


def best_score(lists: Sequence[Sequence[str]], corpus: Corpus) -> dict[str, Any]:
    scores = [score([words[:length] for words in lists], corpus) for length in LIST_LENGTHS]
    return max(scores, key=lambda result: (result["found"], result["phi"]))


if __name__ == "__main__":
    print("| Data | Gold aspects | `discover` | BERTopic, largest | BERTopic, merged | BERTopic, all |")
    print("|---|---|---|---|---|---|")
    for name in chosen(list(FILES)):
        corpus = read_corpus(FILES[name])
        ours = [aspect.words for aspect in discover_aspects(corpus.texts).description.aspects]
        theirs = once(f"bertopic-{name}", partial(bertopic_lists, corpus.texts))
        variants = (theirs["all"][:MAX_ASPECTS], theirs["merged"], theirs["all"])
        results = [score(ours, corpus), *(best_score(lists, corpus) for lists in variants)]
        cells = [f"{result['found']} ({result['phi']:.2f}) in {result['lists']}" for result in results]
        print(f"| {name} | {len(corpus.schema.aspects)} | {' | '.join(cells)} |", flush=True)
