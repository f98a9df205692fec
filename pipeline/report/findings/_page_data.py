"""The data of the page's script: as many reviews as a page can hold, with their labels and problems."""

from typing import Any

import numpy as np

from aspectkit.features.labels._schema import ABSENT, NEGATIVE, POSITIVE
from aspectkit.pipeline.report.findings._analysis import Analysis
from aspectkit.pipeline.report.findings._checking import NOT_PROBLEM
from aspectkit.pipeline.report.findings._comparisons import Scope
from aspectkit.pipeline.report.findings._sentences import Sentences
from aspectkit.pipeline.report.findings._verdicts import KINDS
from aspectkit.support._storage import digest

_REVIEW_BYTES = 6_000_000
_LONGEST_REVIEW = 60_000  # bytes; a longer one is in the page only if there is room for all
_REVIEWS_A_LINK = 20
_MEASURES = {NEGATIVE: "complaint", POSITIVE: "praise"}


def _chosen(analysis: Analysis, quoted: list[int], pointed: list[np.ndarray]) -> np.ndarray:
    """All reviews, if they fit. Else the quoted ones, some for each link, and a random sample of the rest."""
    export = analysis.export
    marks = (analysis.verdicts.labels != ABSENT).sum(1) + analysis.values[:, len(analysis.aspects) :].sum(1)
    # In JSON, a mark of markup or a control character takes six bytes.
    sizes = np.array([len(text.encode()) + 5 * sum(map(text.count, "<>&'\n\r\t\"\\")) for text in export.texts])
    sizes = sizes + 45 + 18 * marks
    if sizes.sum() <= _REVIEW_BYTES:
        return np.arange(len(export))
    random = np.random.default_rng(0)
    turns = random.uniform(2, 3, len(export))
    turns[analysis.values.max(1) > 0.5] **= 0.5
    for reviews in pointed:
        rows = random.permutation(reviews)[:_REVIEWS_A_LINK]
        turns[rows] = np.minimum(turns[rows], np.arange(len(rows)) / _REVIEWS_A_LINK)
    turns[sizes > _LONGEST_REVIEW] = 4
    turns[quoted] = -1
    order = turns.argsort(kind="stable")
    return np.sort(order[sizes[order].cumsum() <= _REVIEW_BYTES])


def page_data(t: Sentences, quoted: list[int], pointed: list[np.ndarray]) -> dict[str, Any]:
    """A review is [text, day, stars, groups, release, kinds, marks], and a mark [topic, class, percent, start, end]."""
    analysis = t.analysis
    export, verdicts, schema = analysis.export, analysis.verdicts, analysis.verdicts.schema
    chosen = _chosen(analysis, quoted, pointed)
    measures = [_MEASURES.get(meaning, "mention") for meaning in schema.meanings]
    marks: dict[int, list[list[int]]] = {review: [] for review in chosen.tolist()}
    for topic in range(len(analysis.aspects), len(analysis.topics)):
        own = analysis.topics[topic].only(np.isin(analysis.topics[topic].reviews, chosen))
        for review, span, weight in zip(own.reviews.tolist(), own.spans.tolist(), own.weights, strict=True):
            marks[review].append([topic, ABSENT, round(100 * weight), *span])
    for place, aspect in np.argwhere(verdicts.labels[chosen] != ABSENT).tolist():
        review = int(chosen[place])
        label = int(verdicts.labels[review, aspect])
        confidence = round(100 * float(verdicts.probabilities[measures[label]][review, aspect]))
        marks[review].append([aspect, label, confidence, *verdicts.spans[review, aspect].tolist()])

    def entry(review: int) -> list[Any]:
        stars = None if np.isnan(export.stars[review]) else int(export.stars[review])
        groups = [int(grouping.codes[review]) for grouping in export.groupings]
        kinds = [] if verdicts.kinds is None else np.flatnonzero(verdicts.kinds[review]).tolist()
        release = int(analysis.releases.codes[review])
        return [export.texts[review], export.days[review], stars, groups, release, kinds, marks[review]]

    topics = list(map(t.topic, range(len(analysis.topics))))
    return {
        "id": digest(export.source, export.positions, topics),
        "topics": topics,
        "classes": [
            {"word": word, "measure": measure, "name": t(meaning.replace(" ", "_")) if meaning else word}
            for word, measure, meaning in zip(schema.class_names, measures, schema.meanings, strict=True)
        ],
        "header": [export.choices["text"].column, *schema.aspects, NOT_PROBLEM],
        "correctable": not verdicts.label_sets,
        "calibrated": verdicts.calibrated,
        "groups": [
            {code: t.said(Scope(number, code)) for code in np.unique(grouping.codes[chosen]).tolist()}
            for number, grouping in enumerate(export.groupings)
        ],
        "releases": analysis.releases.names,
        "kinds": [t(f"kind_{kind}") for kind in KINDS],
        "reviews": [entry(review) for review in marks if export.texts[review]],
        "sampled": len(chosen) < len(export),
        "words": {key: t.pattern(key) for key in t.entries if key.startswith("script_")},
    }
