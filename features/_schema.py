"""What a model predicts: its aspects, and the classes that they share."""

from dataclasses import dataclass
from typing import Any

ABSENT = 0  # the class "not mentioned" always comes first
UNKNOWN = -1  # in an array of labels: nobody has labelled this cell

NOT_MENTIONED, NEGATIVE, NEUTRAL, POSITIVE = MEANINGS = ("not mentioned", "negative", "neutral", "positive")


@dataclass(frozen=True)
class AspectSchema:
    """`classes` are the user's own label words. `meanings` has one of MEANINGS for each, or "" for any other class."""

    aspects: tuple[str, ...]
    classes: tuple[str, ...]
    meanings: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.aspects), len(self.classes)

    @property
    def class_names(self) -> tuple[str, ...]:
        """For headers and reports, where the blank that stands for "not mentioned" needs a name."""
        return tuple(word or "none" for word in self.classes)

    def to_json(self) -> dict[str, Any]:
        return {"kind": "aspects", "aspects": self.aspects, "classes": self.classes, "meanings": self.meanings}

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> "AspectSchema":
        return cls(tuple(entry["aspects"]), tuple(entry["classes"]), tuple(entry["meanings"]))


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
