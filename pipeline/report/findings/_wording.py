"""The report's sentences, in the reader's language."""

import tomllib
from pathlib import Path
from typing import Any

from aspectkit.pipeline.report.findings._periods import Period, month_name

TEMPLATES = Path(__file__).parent / "templates"


def percent(share: float) -> str:
    return f"{share:.2%}" if 0 < share < 0.0095 else f"{share:.1%}"


class Wording:
    """Every sentence may use the words under [measures], which differ where labels can only be mentioned."""

    def __init__(self, language: str, measure: str) -> None:
        entries = tomllib.loads((TEMPLATES / "wording.toml").read_text(encoding="utf-8"))
        self.language = language
        self._words = {key: entry[language] for key, entry in entries.pop("measures")[measure].items()}
        self._sentences = {key: entry[language] for key, entry in entries.items()}

    def __call__(self, key: str, **parts: Any) -> str:
        return self._sentences[key].format(**self._words, **parts)

    def pattern(self, key: str) -> str:
        """For the page's script to fill in."""
        return self._sentences[key]

    def period(self, period: Period | None) -> str:
        if period is None:
            return self("any_period")
        if len(period) == 1:
            return month_name(period.first)
        return self("period", first=month_name(period.first), last=month_name(period.last))

    def group(self, column: str, name: str) -> str:
        """A name that is only a number or a letter needs its column's."""
        if not name:
            return f"{column} {self('blank')}"
        return f"{column} {name}" if name.isascii() and (len(name) == 1 or name.isdigit()) else name
