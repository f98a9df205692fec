"""The score card of label sets."""

from typing import Any

from aspectkit.pipeline.tasks._card import Card, Grid

_MEASURES = ["precision", "recall", "f1"]
_PRINTED, _MISSED, _COMMONEST = 30, 12, 50


class LabelSetCard(Card):
    key, measure, template = "micro_f1", "micro-F1", "labels.html"

    def headline(self) -> str:
        low, high = self.scores["interval"]
        certainty = f"95% interval {low:.3f} to {high:.3f}, {self.scores['rows']:,} rows"
        first = f", P@1 {self.scores['p@1']:.4f}" if "p@1" in self.scores else ""
        return f"micro-F1 {self.scores['micro_f1']:.4f} ({certainty}){first}"

    def for_file(self) -> Grid:
        rows = [[label, *entry.values()] for label, entry in self.scores["labels"].items()]
        return ["label", *_MEASURES, "support"], rows

    def for_terminal(self) -> list[Grid | str]:
        card = self.scores
        header, labels = self.for_file()
        means = [[mean, *(card[f"{mean}_{name}"] for name in _MEASURES)] for mean in ("micro", "macro")]
        for key, title in (("by_level", "micro, level {}"), ("by_count", "micro, rows of {} label(s)")):
            for part, entry in card[key].items():
                means.append([title.format(part), *(entry[f"micro_{name}"] for name in _MEASURES)])
        ranks = [f"{key.upper().replace('NDCG', 'nDCG')} {value:.4f}" for key, value in card.items() if "@" in key]
        return [
            (header, sorted(labels, key=lambda row: -row[-1])[:_PRINTED]),
            ([f"all {len(labels):,} labels", *_MEASURES], means),
            *([", ".join(ranks)] if ranks else []),
            f"Hamming loss {card['hamming_loss']:.4g}, exact match {card['exact_match']:.4f}",
        ]

    def for_page(self) -> dict[str, Any]:
        labels = sorted(self.scores["labels"].items(), key=lambda item: -item[1]["support"])
        missed = sorted(labels, key=lambda item: item[1]["support"] * (item[1]["recall"] - 1))
        return {"commonest": labels[:_COMMONEST], "missed": missed[:_MISSED]}
