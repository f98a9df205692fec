"""The word lists of discovery: the common aspects, and cues to which terms can name an aspect."""

import tomllib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, eq=False)
class CommonAspect:
    """An entry of common.toml. Its name and description are by language."""

    name: dict[str, str]
    description: dict[str, str]
    words: list[str]


class _Stock:
    def __init__(self, folder: Path) -> None:
        common, cues = (tomllib.loads((folder / name).read_text("utf-8")) for name in ("common.toml", "cues.toml"))
        self.aspects = [CommonAspect(**entry) for entry in common["aspects"]]
        self.things: list[str] = cues["things"].split()
        self.others: list[str] = cues["others"].split()
        self.subjects: list[str] = cues["subjects"].split()
        self.determiners: dict[str, list[str]] = cues["determiners"]


STOCK = _Stock(Path(__file__).parent)
