"""Bytes to text: gzip, and the encodings that spreadsheets write."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from aspectkit.errors import InputError
from aspectkit.features.text._text import normalise

MAX_UNPACKED_BYTES = 4 * 2**30
MAX_LINE_CHARACTERS = 10_000_000

_BLOCK = 2**20
_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def open_bytes(path: Path) -> IO[bytes]:
    try:
        with path.open("rb") as file:
            packed = file.read(2) == b"\x1f\x8b"
        return gzip.open(path) if packed else path.open("rb")  # type: ignore[return-value]
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None


def _blocks(path: Path) -> Iterator[bytes]:
    with open_bytes(path) as file:
        try:
            while block := file.read(_BLOCK):
                if isinstance(file, gzip.GzipFile) and file.tell() > MAX_UNPACKED_BYTES:
                    raise InputError(f"{path}: unpacks to over {MAX_UNPACKED_BYTES >> 30} GB. Unpack it first.")
                yield block
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{path}: damaged or cut short ({error}).") from None


def _first_fault(path: Path, encoding: str) -> tuple[int, bytes] | None:
    """The line on which decoding fails, with the bytes around it."""
    decoder, line, block, unbroken = codecs.getincrementaldecoder(encoding)(), 1, b"", 0
    try:
        for block in _blocks(path):
            text = decoder.decode(block)
            line += text.count("\n")
            unbroken = 0 if "\n" in text or "\r" in text else unbroken + len(text)
            if unbroken > MAX_LINE_CHARACTERS:
                raise InputError(f"{path}, line {line}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters.")
        decoder.decode(b"", True)
    except UnicodeError as error:
        return line + getattr(error, "object", b"")[: getattr(error, "start", 0)].count(b"\n"), block
    return None


def _everyday_share(text: str) -> float:
    """How much of the non-ASCII text is everyday Chinese: punctuation, or the 3,755 first-level GB 2312 characters."""
    codes = [character.encode("gb2312", "ignore") for character in normalise(text) if not character.isascii()]
    return sum(b"\xb0" <= code < b"\xd8" or code[:1] in (b"\xa1", b"\xa3") for code in codes) / max(len(codes), 1)


def find_encoding(path: Path, named: str | None = None) -> str:
    """The whole file is checked, so that no fault turns up after hours of work.

    General detectors take short Chinese tables for Korean or Thai, so only what these users' spreadsheets write is
    tried, and Chinese encodings are told apart by which gives everyday characters.
    """
    start = next(_blocks(path), b"")
    try:
        encoding = codecs.lookup(named).name if named else None
    except LookupError:
        raise InputError(f"there is no encoding {named!r}. Try utf-8, gb18030, big5 or utf-16.") from None
    if encoding in (None, "utf-8"):
        encoding = next((name for mark, name in _MARKS.items() if start.startswith(mark)), encoding)
    if not encoding and start[:200].count(0) > 1 and len(start) % 2 == 0:
        encoding = "utf-16-le" if start[1:2000:2].count(0) > start[:2000:2].count(0) else "utf-16-be"
    fault = _first_fault(path, encoding or "utf-8")
    if not fault:
        return encoding or "utf-8"
    line, block = fault
    foreign = [character for character in block.decode("utf-8", "replace") if not character.isascii()]
    if not encoding and foreign.count("\ufffd") > len(foreign) / 5:  # or else it is UTF-8 with a damaged spot
        sample = b"\n".join([text for text in block.split(b"\n") if not text.isascii()][:200])
        share, guess = max((_everyday_share(sample.decode(name, "replace")), name) for name in ("gb18030", "cp950"))
        high = [index for index, byte in enumerate(sample[:-1]) if byte > 127]
        if sum(sample[index + 1] > 127 for index in high) < len(high) / 4:  # accents stand alone among ASCII letters
            share, guess = 1.0, "cp1252"
        if share > 0.6:
            if not (fault := _first_fault(path, guess)):
                return guess
            line, encoding = fault[0], guess
    raise InputError(
        f"{path}, line {line}: not valid {encoding or 'utf-8'} text. Save the file as UTF-8, or name its --encoding."
    )


def open_text(path: Path, encoding: str, newline: str | None = None) -> IO[str]:
    return io.TextIOWrapper(open_bytes(path), encoding=encoding, newline=newline)


def read_lines(path: Path) -> list[str]:
    with open_text(path, find_encoding(path)) as file:
        return [line.rstrip("\n") for line in file]
