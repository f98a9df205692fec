"""Mentions to be typed. A mention travels as text, marked in its sentence: `He met [[bin Laden]] there`."""

import re

from aspectkit.errors import InputError

_MARKED = re.compile(r"(.*?)\[\[(?!\[)(.+?)\]\](.*)", re.DOTALL)
_TOKEN = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+(?:[-.'][^\W\u3400-\u9fff]+)*|\S")
_LINKS = frozenset({"of", "in", "for", "on", "at", "de", "and", ",", "("})


def is_marked(text: str) -> bool:
    return text.count("[[") == 1 and bool(_MARKED.fullmatch(text))


def unmarked(text: str) -> str:
    return text.replace("[[", "").replace("]]", "")


def check_marked(text: str, place: str) -> None:
    if text.strip() and not is_marked(text):
        raise InputError(f"{place}: this model types mentions. Mark one in the text, as in 'He met [[Ada]] there'.")


def _shape(word: str) -> str:
    classes = "".join("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word)
    return re.sub(r"(.)\1+", r"\1\1", classes)


def mention_terms(text: str) -> list[str]:
    """The features of Yogatama et al. (2015) that need no parser and no word clusters."""
    if not (match := _MARKED.fullmatch(text)):
        return []
    before, mention, after = (_TOKEN.findall(part) for part in match.groups())
    words = [word.lower() for word in mention] or [""]
    # The head is the last word before any preposition: "University" in "University of Texas".
    place = next((n for n, word in enumerate(words) if n and word in _LINKS), len(words)) - 1
    head, shapes = words[place], [*map(_shape, mention)] or [""]
    left, right = ["", "", *(word.lower() for word in before)], [*(word.lower() for word in after), "", ""]
    spelt = f"^{head}$"
    return [
        f"head={head}",
        *(f"word={word}" for word in words),
        *(f"first={words[0]}", f"last={words[-1]}", f"shape={' '.join(shapes)}", f"head shape={shapes[place]}"),
        f"length={min(len(words), 5)}",
        *(f"trigram={spelt[start : start + 3]}" for start in range(len(spelt) - 2)),
        *(f"left={left[-1]}", f"right={right[0]}", f"left={left[-2]} {left[-1]}", f"right={right[0]} {right[1]}"),
        *(f"near={word}" for word in (*left[-3:], *right[:3]) if word),
        *(f"context={word}" for word in dict.fromkeys((*left, *right)) if len(word) > 3 or not word.isascii()),
    ]
