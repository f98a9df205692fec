"""A pretrained entailment model, which says whether a statement follows from a clause."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from aspectkit.errors import InputError
from aspectkit.pipeline.embedding._cached import CachedReader
from aspectkit.pipeline.nn._adapters import reading_in_int8

Question = tuple[str, str]  # a clause and a statement


class Judge(CachedReader):
    auto_class = "AutoModelForSequenceClassification"
    setting = "distil.judge"
    cache_name = "entailments"

    def __init__(self, source: str, device: torch.device, cache: Path) -> None:
        super().__init__(source, device, cache)
        labels = [label.lower() for _, label in sorted(self.model.config.id2label.items())]
        if "entailment" not in labels:
            raise InputError(f"{self.setting}: {source} is no entailment model, as its labels are {', '.join(labels)}.")
        self.entails = torch.tensor([label == "entailment" for label in labels], device=device)

    def log_odds(self, questions: Sequence[Question], title: str) -> np.ndarray:
        """For each, that the statement follows."""
        sizes = [len(clause) + len(statement) for clause, statement in questions]
        return self._read(questions, sizes, 1, title)[:, 0]

    @cached_property
    def _frozen(self) -> Any:
        """With a scale for each word piece. So a clause owes nothing to its batch."""
        from aspectkit.pipeline.nn._deberta import skip_far_positions

        skip_far_positions(self.model)
        return reading_in_int8(self.model) if self.int8 else self.model.to(self.device)

    def _tokenise(self, items: list[Question]) -> Mapping[str, list[list[int]]]:
        clauses, statements = map(list, zip(*items, strict=True))
        return dict(self.tokenizer(clauses, statements, truncation=True, max_length=self.window))

    def _vectors(self, model: Any, inputs: dict[str, Tensor]) -> Tensor:
        logits = model(**inputs).logits
        odds: Tensor = logits[:, self.entails] - logits[:, ~self.entails].logsumexp(1, keepdim=True)
        return odds
