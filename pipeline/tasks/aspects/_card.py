"""The aspects' score card. Each row is a gold class, and its last columns count what it was predicted as."""

from typing import Any

from aspectkit.pipeline.tasks._card import Card, Grid

_WEAKEST = 12


class AspectCard(Card):
    key, measure, template = "macro_f1", "macro-F1", "aspects.html"

    def headline(self) -> str:
        low, high = self.scores["interval"]
        certainty = f"95% interval {low:.3f} to {high:.3f}, {self.scores['rows']:,} reviews"
        pairs = f"pair F1 {self.scores['pair_f1']:.4f}, detection F1 {self.scores['detection_f1']:.4f}"
        return f"mean macro-F1 {self.scores['macro_f1']:.4f} ({certainty}), {pairs}"

    def for_file(self) -> Grid:
        rows = [
            [aspect, entry["macro_f1"], name, *cell.values(), *counts]
            for aspect, entry in self.scores["aspects"].items()
            for (name, cell), counts in zip(entry["classes"].items(), entry["confusion"], strict=True)
        ]
        counted = [f"predicted_{name}" for name in self.scores["classes"]]
        return ["aspect", "macro_f1", "class", "precision", "recall", "f1", "support", *counted], rows

    def for_terminal(self) -> list[Grid | str]:
        classes = self.scores["classes"]
        rows = [["", "", *row[2:]] if n % len(classes) else row for n, row in enumerate(self.for_file()[1])]
        return [(["aspect", "macro-F1", "class", "P", "R", "F1", "support", *(f"as {name}" for name in classes)], rows)]

    def for_page(self) -> dict[str, Any]:
        cells = [
            {"aspect": aspect, "name": name, **cell}
            for aspect, entry in self.scores["aspects"].items()
            for name, cell in entry["classes"].items()
            if cell["support"]
        ]
        return {
            "aspects": sorted(self.scores["aspects"].items(), key=lambda item: item[1]["macro_f1"]),
            "weakest": sorted(cells, key=lambda cell: (cell["f1"], -cell["support"]))[:_WEAKEST],
        }
