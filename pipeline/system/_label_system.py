"""A trained system for label sets: its members, and the decision that joins them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._ranked import blank_ranking, scores_of, widened
from aspectkit.features.labels._schema import LabelSchema
from aspectkit.features.text._mentions import check_marked
from aspectkit.features.text._text import clauses
from aspectkit.pipeline.models._model import Model
from aspectkit.pipeline.system._system import Span, is_empty
from aspectkit.pipeline.tasks.label_sets._decision import LabelDecision
from aspectkit.pipeline.tasks.label_sets._metrics import score_card

_RANKED = 10


@dataclass(frozen=True)
class LabelSystem:
    preset: str
    schema: LabelSchema
    text_column: str
    members: dict[str, Model]
    decision: LabelDecision

    def check(self, text: str, place: str) -> None:
        if self.schema.mentions:
            check_marked(text, place)

    def probabilities(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        """A calibrated ranking. An empty text has no labels."""
        if not texts:
            return blank_ranking(0, 1)
        distinct = {text: number for number, text in enumerate(dict.fromkeys(texts))}
        scores = widened([member.scores(list(distinct), cache) for member in self.members.values()])
        ranking = self.decision.probabilities(scores)
        ranking[list(map(is_empty, distinct))] = blank_ranking(1, 1)
        return ranking[[distinct[text] for text in texts]]

    def card(self, corpus: Corpus[LabelSchema]) -> dict[str, Any]:
        ranking = self.probabilities(corpus.texts)
        return score_card(self.schema, corpus.labels, self.decision.labels(ranking), ranking["label"])

    def evidence(self, texts: Sequence[str], labels: np.ndarray) -> list[dict[int, Span]]:
        """For each label in a row's set, the clause that, read alone, makes it most probable; or the marked mention."""
        if self.schema.mentions:
            marks = ((text.find("[[") + 2, text.find("]]", text.find("[["))) for text in texts)
            return [dict.fromkeys(row[row >= 0].tolist(), span) for row, span in zip(labels, marks, strict=True)]
        spans = [clauses(text) or [(0, len(text))] for text in texts]
        pieces = [text[start:end] for text, found in zip(texts, spans, strict=True) for start, end in found]
        sizes = [len(found) for found in spans]
        chances = scores_of(self.probabilities(pieces), labels.repeat(sizes, 0)) if pieces else np.zeros((0, 1))
        return [
            {int(label): found[best] for label, best in zip(row, block.argmax(0), strict=True) if label >= 0}
            for found, block, row in zip(spans, np.split(chances, np.cumsum(sizes)[:-1]), labels, strict=False)
        ]

    def answers(self, texts: Sequence[str], all_ranked: bool, evidence: bool) -> list[dict[str, Any]]:
        """What `predict` and the server say of each text: `labels` and `ranked`, and on request `evidence`."""
        ranking, names = self.probabilities(texts), self.schema.labels
        labels = self.decision.labels(ranking)
        answers: list[dict[str, Any]] = []
        for chosen, pairs in zip(self.schema.names(labels), ranking.tolist(), strict=True):
            shown = pairs if all_ranked else pairs[: max(_RANKED, len(chosen))]
            ranked = [[names[label], float(f"{score:.5g}")] for label, score in shown if label >= 0]
            answers.append({"labels": chosen, "ranked": ranked})
        for text, spans, answer in zip(texts, self.evidence(texts, labels) if evidence else (), answers, strict=False):
            answer["evidence"] = {names[label]: _quoted(text, *span) for label, span in spans.items()}
            for member in self.members.values():
                for label, words in (member.attention(text) if hasattr(member, "attention") else {}).items():
                    if label in spans:
                        looks = [_quoted(text, start, end) | {"weight": round(w, 3)} for start, end, w in words]
                        answer["evidence"][names[label]]["attention"] = looks
        return answers


def _quoted(text: str, start: int, end: int) -> dict[str, Any]:
    return {"start": start, "end": end, "text": text[start:end]}
