"""Bytes to text: gzip, and the encodings that spreadsheets write."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice
from pathlib import Path
from typing import IO

import chardet

from aspectkit.errors import InputError
from aspectkit.support._console import note

MAX_UNPACKED_BYTES = 4 * 2**30
MAX_LINE_CHARACTERS = 10_000_000
MAX_DOCUMENT_BYTES = 500 * 2**20

_BLOCK = 2**17
_START_CHARACTERS = 2**18
_LONG_ASCII = re.compile(rb"([\t-~]{16})(?:[\t-~]{2})+")  # in pairs, which keeps UTF-16 in step
# Given every encoding to choose from, a detector takes short Chinese tables for Thai.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_ENCODINGS = (*_UNICODE, "gb18030", "cp950", "cp949", "cp932", "cp1251", "cp1252")
_UTF8_PER_FAULT = 4  # characters outside ASCII; in other encodings, most of them are faults
# Excel's Big5 differs from Python's in a few marks.
_CODECS = {"big5hkscs": "cp950", "ascii": "utf-8"}


def _open_bytes(path: Path) -> IO[bytes]:
    try:
        with path.open("rb") as file:
            packed = file.read(2) == b"\x1f\x8b"
        return gzip.open(path) if packed else path.open("rb")  # type: ignore[return-value]
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None


def blocks(path: Path) -> Iterator[bytes]:
    with _open_bytes(path) as file:
        try:
            while block := file.read(_BLOCK):
                if isinstance(file, gzip.GzipFile) and file.tell() > MAX_UNPACKED_BYTES:
                    raise InputError(f"{path}: unpacks to over {MAX_UNPACKED_BYTES >> 30} GB. Unpack it first.")
                yield block
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{path}: damaged or cut short ({error}).") from None


@dataclass(frozen=True)
class TextFile:
    """It is checked from end to end before it is read, so that no fault turns up after hours of work."""

    path: Path
    encoding: str

    @cached_property
    def start(self) -> str:
        """Enough of the text to tell its layout."""
        first = b"".join(islice(blocks(self.path), 4 * _START_CHARACTERS // _BLOCK))
        return first.decode(self.encoding, errors="replace")[:_START_CHARACTERS].removeprefix("\ufeff")

    @property
    def is_long(self) -> bool:
        """Whether the text goes on after `start`."""
        return len(self.start) >= _START_CHARACTERS - 1

    def open(self, newline: str | None = None) -> IO[str]:
        """For reading a line at a time."""
        if line := self._overlong_line:
            raise InputError(f"{self.path}, line {line}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters.")
        return io.TextIOWrapper(_open_bytes(self.path), self.encoding, newline=newline)

    def whole(self) -> str:
        """For a document that is parsed as one."""
        if any(size > MAX_DOCUMENT_BYTES for size in accumulate(map(len, blocks(self.path)))):
            raise InputError(
                f"{self.path}: a JSON, XML or HTML document may have {MAX_DOCUMENT_BYTES >> 20} MB, and this has more. "
                "Save it as CSV, Parquet, or JSONL with a review on each line."
            )
        return "".join(text for _, text in self._pieces()).removeprefix("\ufeff")

    @cached_property
    def _overlong_line(self) -> int | None:
        unbroken = 0
        for line, text in self._pieces():
            unbroken = 0 if "\n" in text or "\r" in text else unbroken + len(text)
            if unbroken > MAX_LINE_CHARACTERS:
                return line
        return None

    def _pieces(self) -> Iterator[tuple[int, str]]:
        """The text, a block at a time, with the line on which each starts."""
        decoder = codecs.getincrementaldecoder(self.encoding)()
        line = 1
        try:
            for block in blocks(self.path):
                text = decoder.decode(block)
                yield line, text
                line += text.count("\n")
            yield line, decoder.decode(b"", final=True)
        except UnicodeError as error:
            line += getattr(error, "object", b"")[: getattr(error, "start", 0)].count(b"\n")
            raise InputError(
                f"{self.path}, line {line}: not valid {self.encoding.removesuffix('-sig')} text. "
                "Save the file as UTF-8, or name its --encoding."
            ) from None


def _detected_encoding(path: Path) -> str:
    # Only bytes outside ASCII tell encodings apart, and a wide or English table has few of them.
    searched = islice(blocks(path), MAX_DOCUMENT_BYTES // _BLOCK)
    block = next((block for block in searched if not block.isascii()), None) or next(blocks(path), b"")
    as_utf8 = block.decode(errors="replace")
    if len(re.findall("[\x80-\U0010ffff]", as_utf8)) > _UTF8_PER_FAULT * max(as_utf8.count("\ufffd"), 1):
        return "utf-8-sig"  # chardet gives up on UTF-8 at one cut character, where the user should be told its line
    sample = _LONG_ASCII.sub(rb"\1", block)
    found = chardet.detect(sample, include_encodings=_ENCODINGS, no_match_encoding="utf-8", compat_names=False)
    # Plain ASCII with a few control characters is called binary too.
    if not found["encoding"] and not (block.isascii() and found["mime_type"] == "application/octet-stream"):
        raise InputError(f"{path}: this is no table, nor any text (its type is {found['mime_type']}).")
    encoding = found["encoding"] or "utf-8"
    encoding = _CODECS.get(encoding, encoding)
    if not encoding.startswith("utf"):
        note(f"{path}: read as {encoding}. If its text comes out garbled, name its --encoding.")
    return encoding


def text_file(path: Path, encoding: str | None = None) -> TextFile:
    if not encoding:
        return TextFile(path, _detected_encoding(path))
    try:
        "a".encode(encoding)  # unlike `lookup`, this knows that base64 and its like are no encodings of text
    except (LookupError, ValueError):
        raise InputError(f"there is no encoding {encoding!r}. Try utf-8, gb18030, big5 or utf-16.") from None
    name = codecs.lookup(encoding).name
    return TextFile(path, "utf-8-sig" if name == "utf-8" else name)


def read_lines(path: Path) -> list[str]:
    with text_file(path).open() as file:
        return [line.rstrip("\n") for line in file]
