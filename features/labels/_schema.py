"""Schemas, which say what a model predicts: a class for each of its aspects, or a set of labels."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from aspectkit.features.labels._ranked import set_array

ABSENT = 0  # the class "not mentioned" always comes first
UNKNOWN = -1  # in an array of labels: nobody has labelled this cell

NOT_MENTIONED, NEGATIVE, NEUTRAL, POSITIVE = MEANINGS = ("not mentioned", "negative", "neutral", "positive")

# The names of aspects that judge a visit or a product as a whole, the most general first.
_OVERALL_NAMES = (
    r"(.*_)?overall(_experience|_impression|_satisfaction)?|((restaurant|hotel|laptop)#)?general|(总体|整体|综合).{0,3}",
    r"others_.*|再次消费.{0,3}",
    r"dish_recommendation",
)


def _overall_by_name(aspects: tuple[str, ...]) -> tuple[str, ...]:
    folded = {aspect: "_".join(aspect.lower().replace("-", " ").split()) for aspect in aspects}
    found = (aspect for pattern in _OVERALL_NAMES for aspect in aspects if re.fullmatch(pattern, folded[aspect]))
    return tuple(dict.fromkeys(found))


@cache
def _official_titles() -> dict[str, dict[str, str]]:
    text = (Path(__file__).parent / "descriptions" / "restaurants.toml").read_text(encoding="utf-8")
    return {name: aspect["title"] for name, aspect in tomllib.loads(text)["aspects"].items()}


@dataclass(frozen=True)
class AspectSchema:
    """`classes` are the user's own label words. `meanings` has one of MEANINGS for each, or "" for any other class.

    `titles` are what reports and pages call the aspects, by aspect and then by language.
    The `overall` aspects judge the whole and name nothing to fix, the most general first. By default their names tell.
    """

    aspects: tuple[str, ...]
    classes: tuple[str, ...]
    meanings: tuple[str, ...]
    titles: dict[str, dict[str, str]] = field(default_factory=dict, compare=False)
    overall: tuple[str, ...] = field(default=(), compare=False)
    integers: bool = field(default=False, compare=False)  # whether Python gave the labels as such
    kind: ClassVar[str] = "aspects"

    def __post_init__(self) -> None:
        given = tuple(aspect for aspect in self.overall if aspect in self.aspects)
        object.__setattr__(self, "overall", given or _overall_by_name(self.aspects))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.aspects), len(self.classes)

    @property
    def class_names(self) -> tuple[str, ...]:
        """For headers and reports, where the blank that stands for "not mentioned" needs a name."""
        return tuple(word or "none" for word in self.classes)

    def title(self, aspect: str, language: str) -> str:
        """In this language if there is one, or else in any, or else the aspect's name."""
        titles = self.titles.get(aspect) or _official_titles().get(aspect) or {language: aspect}
        return titles.get(language) or next(iter(titles.values()))

    def to_json(self) -> dict[str, Any]:
        entry = {"kind": self.kind, "aspects": self.aspects, "classes": self.classes, "meanings": self.meanings}
        return entry | {"titles": self.titles, "overall": self.overall, "integers": self.integers}

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> "AspectSchema":
        aspects, classes, meanings = (tuple(entry[key]) for key in ("aspects", "classes", "meanings"))
        titles, overall = entry.get("titles", {}), tuple(entry.get("overall", ()))
        return cls(aspects, classes, meanings, titles, overall, entry.get("integers", False))


@dataclass(frozen=True)
class LabelSchema:
    """`labels` has the commonest first. With `mentions`, each text marks the mention that its labels are types of."""

    labels: tuple[str, ...]
    mentions: bool = False
    integers: bool = field(default=False, compare=False)  # whether Python gave the labels as such
    kind: ClassVar[str] = "labels"

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.labels)}

    @cached_property
    def levels(self) -> np.ndarray:
        """1 for /person and for a label that is no path, 2 for /person/artist, and so on."""
        return np.array([label.rstrip("/").count("/") or 1 if label[0] == "/" else 1 for label in self.labels], int)

    @cached_property
    def lineages(self) -> np.ndarray:
        """A set array of each label with the labels above it on its path."""

        def above(label: str) -> list[str]:
            return [label[:end] for end, mark in enumerate(label) if mark == "/" == label[0]]

        return set_array([[self.numbers[n] for n in (*above(name), name) if n in self.numbers] for name in self.labels])

    def names(self, sets: np.ndarray) -> list[list[str]]:
        return [[self.labels[label] for label in row if label >= 0] for row in sets.tolist()]

    def to_json(self) -> dict[str, Any]:
        entry = {"kind": self.kind, "labels": self.labels, "mentions": self.mentions}
        return entry | ({"integers": True} if self.integers else {})

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> "LabelSchema":
        return cls(tuple(entry["labels"]), entry["mentions"], entry.get("integers", False))


Schema = AspectSchema | LabelSchema


def schema_from_json(entry: dict[str, Any]) -> Schema:
    return LabelSchema.from_json(entry) if entry["kind"] == LabelSchema.kind else AspectSchema.from_json(entry)


OFFICIAL = AspectSchema(
    (
        "location_traffic_convenience",
        "location_distance_from_business_district",
        "location_easy_to_find",
        "service_wait_time",
        "service_waiters_attitude",
        "service_parking_convenience",
        "service_serving_speed",
        "price_level",
        "price_cost_effective",
        "price_discount",
        "environment_decoration",
        "environment_noise",
        "environment_space",
        "environment_cleaness",
        "dish_portion",
        "dish_taste",
        "dish_look",
        "dish_recommendation",
        "others_overall_experience",
        "others_willing_to_consume_again",
    ),
    ("-2", "-1", "0", "1"),
    MEANINGS,
)
