"""Text to words, with jieba, LTP or single characters."""

import re
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.text import _ltp
from aspectkit.features.text._text import Document, normalise
from aspectkit.support._console import note
from aspectkit.support._storage import digest, digest_files

_CHARACTER = re.compile(r"[a-z0-9]+|.")
_LTP_FILE = "ltp.bin"


@dataclass(frozen=True)
class Segmenter:
    """`kind` is jieba, chars or ltp. `origin` records which LTP model this is, or why jieba stands in for one."""

    kind: str
    origin: str = ""
    ltp_file: Path | None = None
    dictionary: tuple[str, ...] = ()

    @classmethod
    def named(cls, name: str, dictionary: Iterable[str] = ()) -> "Segmenter":
        """Only `auto` may end with another segmenter than the one it asks for."""
        words = tuple(
            sorted({normalise(line.split()[0]).lower().strip() for line in dictionary if line.split()} - {""})
        )
        if name in ("jieba", "chars"):
            return cls(name, dictionary=words)
        model = _ltp.DEFAULT_MODEL if name in ("auto", "ltp") else name
        try:
            return cls("ltp", Path(model).name if Path(model).is_dir() else model, _ltp.locate(model), words)
        except InputError as error:
            if name != "auto":
                raise
            note(f"Going on with jieba: {error}")
            return cls("jieba", f"in place of {model}, which could not be had", dictionary=words)

    def __str__(self) -> str:
        return f"{self.kind} ({self.origin})" if self.origin else self.kind

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.kind, self.dictionary, digest_files([self.ltp_file] if self.ltp_file else []))

    @cached_property
    def _cut(self) -> Callable[[str], list[str]]:
        if self.ltp_file:
            return _ltp.load(self.ltp_file)
        if self.kind == "chars":
            return _CHARACTER.findall
        import rjieba

        return rjieba.cut

    @cached_property
    def _kept_whole(self) -> re.Pattern[str]:
        return re.compile("(" + "|".join(map(re.escape, sorted(self.dictionary, key=len, reverse=True))) + ")")

    def segment(self, text: str) -> Document:
        text = normalise(text)
        words: list[str] = []
        # LTP glues white space into its words, so no segmenter gets to see any.
        for stretch in text.lower().split():
            for position, piece in enumerate(self._kept_whole.split(stretch) if self.dictionary else [stretch]):
                if piece:
                    words += [piece] if position % 2 else self._cut(piece)
        return Document(text, tuple(words))

    def segment_all(self, texts: Sequence[str]) -> list[Document]:
        """For documents that are kept: each word is stored once, however often it occurs."""
        return [Document(found.text, tuple(map(sys.intern, found.words))) for found in map(self.segment, texts)]

    def save(self, folder: Path) -> dict[str, Any]:
        """Copy the LTP model, if any, into the folder, and return the entry for the manifest."""
        if self.ltp_file:
            shutil.copyfile(self.ltp_file, folder / _LTP_FILE)
        return {"kind": self.kind, "origin": self.origin, "dictionary": list(self.dictionary)}

    @classmethod
    def load(cls, folder: Path, entry: dict[str, Any]) -> "Segmenter":
        ltp_file = folder / _LTP_FILE if entry["kind"] == "ltp" else None
        segmenter = cls(entry["kind"], entry["origin"], ltp_file, tuple(entry["dictionary"]))
        if ltp_file:  # read now, so that a missing extra or a damaged file shows, and the folder may go
            segmenter._cut("")
        return segmenter
