"""A description of aspects: what to look for in reviews that nobody has labelled."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from aspectkit.errors import InputError
from aspectkit.features.labels._schema import MEANINGS, OFFICIAL, AspectSchema
from aspectkit.support._storage import write_text

BUILT_IN = ("restaurants", "hotels", "shopping", "apps")
CLASSES = ("none", "negative", "neutral", "positive")
LANGUAGES = ("zh", "en")
MAX_ASPECTS = 100

_FOLDER = Path(__file__).with_name("descriptions")
_KEYS = ("title", "description", "words")


@dataclass(frozen=True)
class Aspect:
    """`titles` are by language, and may be empty. `words` are words or phrases that show that a clause is about it."""

    name: str
    titles: dict[str, str] = field(default_factory=dict)
    description: str = ""
    words: tuple[str, ...] = ()


@dataclass(frozen=True)
class Description:
    """An `official` one has the competition's aspects and labels, and its model decides for macro-F1."""

    aspects: tuple[Aspect, ...]
    official: bool = False

    @property
    def schema(self) -> AspectSchema:
        if self.official:
            return OFFICIAL
        titles = {aspect.name: aspect.titles for aspect in self.aspects if aspect.titles}
        return AspectSchema(tuple(aspect.name for aspect in self.aspects), CLASSES, MEANINGS, titles)


def read_description(source: str | Path) -> Description:
    """`source` is one of BUILT_IN, or a TOML file."""
    if source in BUILT_IN:
        return Description(_read_aspects(_FOLDER / f"{source}.toml"), official=source == "restaurants")
    if not Path(source).is_file():
        raise InputError(f"{source} is neither a file nor a built-in description ({', '.join(BUILT_IN)}).")
    return Description(_read_aspects(Path(source)))


def write_description(description: Description, path: Path, comments: dict[str, list[str]] | None = None) -> None:
    """`comments` has, by aspect name, the lines to put under its heading."""
    tables = tomlkit.table(is_super_table=True)
    for aspect in description.aspects:
        table = tomlkit.table()
        for line in (comments or {}).get(aspect.name, ()):
            table.add(tomlkit.comment("".join(letter if letter.isprintable() else " " for letter in line)))
        if aspect.titles:
            table["title"] = _title_entry(aspect.titles)
        if aspect.description:
            table["description"] = aspect.description
        if aspect.words:
            table["words"] = list(aspect.words)
        tables[aspect.name] = table
    write_text(path, tomlkit.dumps({"aspects": tables}))


def _title_entry(titles: dict[str, str]) -> Any:
    first = next(iter(titles.values()))
    if titles == dict.fromkeys(LANGUAGES, first):
        return first
    entry = tomlkit.inline_table()
    entry.update(titles)
    return entry


def _read_aspects(path: Path) -> tuple[Aspect, ...]:
    document = _read_toml(path)
    for key in document:
        if key != "aspects":
            raise InputError(f"{path} has the unknown key {key!r}. Each aspect is a table such as [aspects.parking].")
    tables = document.get("aspects")
    if not isinstance(tables, dict) or not tables:
        raise InputError(f"{path} describes no aspect. Each aspect is a table such as [aspects.parking].")
    if len(tables) > MAX_ASPECTS:
        raise InputError(f"{path} describes {len(tables)} aspects, and the limit is {MAX_ASPECTS}.")
    aspects = tuple(_read_aspect(name.strip(), table, f"{path}, aspect {name!r}") for name, table in tables.items())
    seen = set()
    for aspect in aspects:
        if aspect.name.casefold() in seen:
            raise InputError(f"{path} repeats the aspect {aspect.name!r}. Give each aspect once.")
        seen.add(aspect.name.casefold())
    return aspects


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, which a TOML file must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        advice = (
            'Give each aspect once, with straight quotes and commas, as in [aspects."停车"] and words = ["a", "b"].'
        )
        raise InputError(f"{path} is not valid TOML: {error}. {advice}") from None


def _read_aspect(name: str, table: Any, place: str) -> Aspect:
    if not name:
        raise InputError(f"{place}: the name is empty.")
    if not isinstance(table, dict):
        raise InputError(f"{place}: expected a table, such as [aspects.{name}] on a line of its own.")
    for key in table:
        if key not in _KEYS:
            raise InputError(f"{place}: unknown key {key!r}. The keys are {', '.join(_KEYS)}.")
    description = table.get("description", "")
    if not isinstance(description, str):
        raise InputError(f"{place}: description must be a text in quotes.")
    words = table.get("words", [])
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise InputError(f'{place}: words must be a list of texts, such as ["parking", "garage"].')
    distinct_words = dict.fromkeys(word.strip() for word in words if word.strip())
    return Aspect(name, _read_titles(table.get("title", {}), place), description.strip(), tuple(distinct_words))


def _read_titles(title: Any, place: str) -> dict[str, str]:
    titles = dict.fromkeys(LANGUAGES, title) if isinstance(title, str) else title
    if not isinstance(titles, dict) or not all(isinstance(text, str) for text in titles.values()):
        raise InputError(f'{place}: title must be a text, or a table such as {{ zh = "停车", en = "Parking" }}.')
    for language in titles:
        if language not in LANGUAGES:
            raise InputError(f"{place}: unknown key {language!r} in title. The keys are {', '.join(LANGUAGES)}.")
    return {language: text.strip() for language, text in titles.items() if text.strip()}
