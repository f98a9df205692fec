"""Sentences that people have cut into words, to train a segmenter on."""

from pathlib import Path

from aspectkit.errors import InputError
from aspectkit.features.tables._decoding import read_lines


def read_sentences(path: Path) -> list[list[str]]:
    sentences = [words for line in read_lines(path) if (words := line.split())]
    if not any(len(words) > 1 for words in sentences):
        raise InputError(f"{path}: expected one sentence a line, with spaces between the words.")
    return sentences
