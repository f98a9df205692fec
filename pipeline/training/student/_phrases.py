"""Written Chinese text for the official aspects as labelled clauses: emoji, terse verdicts and implied complaints."""

import numpy as np

from aspectkit.features.labels._schema import ABSENT, AspectSchema
from aspectkit.features.labels._statements import ANY_ASPECT, written_files, written_lines
from aspectkit.features.labels._statistics import one_hot
from aspectkit.pipeline.training.student._pseudo_labels import ClauseLabels

# How often each comes up beside a phrase. Pairs share their words, and the folds have learnt the statements already.
_PAIR_FREQUENCY = 0.1
_STATEMENT_FREQUENCY = 0.3
_NOUN_FREQUENCY = 3.0  # with no verdict, against all the reviews that have the noun and praise it


def bare_nouns(schema: AspectSchema) -> list[list[str]]:
    """For each aspect, the words that name it and give no verdict."""
    return [written_files().get(name, {}).get("nouns", "").split() for name in schema.aspects]


def _labelled(schema: AspectSchema, lines: list[tuple[str, int, int]]) -> tuple[list[str], ClauseLabels]:
    labels = np.full((len(lines), len(schema.aspects)), ABSENT)
    for row, (_, aspect, label) in enumerate(lines):
        labels[row, aspect] = label
    return [text for text, _, _ in lines], ClauseLabels.of(one_hot(labels, len(schema.classes)))


def written_statements(schema: AspectSchema) -> tuple[list[str], ClauseLabels, np.ndarray]:
    lines = written_lines(schema, "statements")
    return *_labelled(schema, lines), np.full(len(lines), _STATEMENT_FREQUENCY)


def written_phrases(schema: AspectSchema) -> tuple[list[str], ClauseLabels, np.ndarray]:
    """Those of the schema's aspects and polarities, with their labels and how often each should come up."""
    common = written_files()[ANY_ASPECT]
    found: dict[str, tuple[int, int, float]] = {}  # its aspect, class and frequency
    for aspect, nouns in enumerate(bare_nouns(schema)):
        for label, meaning in enumerate(schema.meanings):
            signs, verdicts = (common[kind].get(meaning, "").split() for kind in ("signs", "verdicts"))
            pairs = (noun + verdict for noun in nouns for verdict in (*signs, *verdicts))
            found |= dict.fromkeys(pairs, (aspect, label, _PAIR_FREQUENCY))
            if nouns and schema.aspects[aspect] in schema.overall[:1]:
                found |= dict.fromkeys(signs, (aspect, label, 1))
        named = (frame.format(noun) for noun in nouns for frame in common["frames"].split())
        found |= dict.fromkeys(named, (aspect, ABSENT, _NOUN_FREQUENCY))
    found |= {text: (aspect, label, 1) for text, aspect, label in written_lines(schema, "phrases")}
    if found:
        found |= dict.fromkeys(common["off_topic"].split(), (0, ABSENT, 1))
    for check in common["checks"].split():
        found.pop(check, None)
    lines = [(text, aspect, label) for text, (aspect, label, _) in found.items()]
    return *_labelled(schema, lines), np.array([frequency for _, _, frequency in found.values()])
