"""The server's request and response models, and its limits."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from aspectkit.features.labels._description import LANGUAGES
from aspectkit.features.labels._schema import LabelSchema
from aspectkit.features.text._text import MAX_CHARACTERS
from aspectkit.pipeline.system._system import System

MAX_BODY_BYTES = 2 * 2**20
MAX_BATCH = 256


class Reviews(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    texts: list[Annotated[str, Field(max_length=MAX_CHARACTERS)]] = Field(max_length=MAX_BATCH)
    probabilities: bool = Field(False, description="Add each class's calibrated probability.")
    evidence: bool = Field(False, description="Add the clause behind each mentioned aspect's label.")


class Evidence(BaseModel):
    """Offsets count Unicode code points of the answer's `text`, or else of the one sent, and `end` is exclusive."""

    start: int
    end: int
    text: str


class Verdict(BaseModel):
    label: str = Field(description="In the training file's own words; empty where a blank meant not mentioned.")
    meaning: str = Field(description="not mentioned, negative, neutral, positive or other.")
    probabilities: dict[str, float] | None = None
    evidence: Evidence | None = None


class _Read(BaseModel):
    read: bool | None = Field(None, description="False for a text in a language that the model cannot read.")
    text: str | None = Field(None, description="The plain text that was read, if it differs from the one sent.")


class Answer(_Read):
    aspects: dict[str, Verdict]


class Answers(BaseModel):
    predictions: list[Answer] = Field(description="One for each text, in order.")


class Limits(BaseModel):
    body_bytes: int = MAX_BODY_BYTES
    batch: int = MAX_BATCH
    text_characters: int = MAX_CHARACTERS


class Health(BaseModel):
    status: str
    aspects: list[str]
    classes: list[str]
    meanings: list[str] = Field(description="Of each class: not mentioned, negative, neutral, positive or other.")
    titles: dict[str, dict[str, str]] = Field(description="What people call each aspect, by language.")
    checked: bool = Field(description="False if no person's labels have scored the model.")
    limits: Limits


class Problem(BaseModel):
    detail: str


class WeighedWord(Evidence):
    weight: float


class LabelEvidence(Evidence):
    attention: list[WeighedWord] | None = Field(
        None, description="From `sgm`: the words that it weighed most for the label."
    )


class LabelAnswer(_Read):
    labels: list[str]
    ranked: list[tuple[str, float]] = Field(description="The best labels, best first, with calibrated probabilities.")
    evidence: dict[str, LabelEvidence] | None = None


class LabelAnswers(BaseModel):
    predictions: list[LabelAnswer] = Field(description="One for each text, in order.")


class LabelHealth(BaseModel):
    status: str
    labels: int = Field(description="How many labels the model knows.")
    mentions: bool = Field(description="Whether each text must mark a mention, as in 'He met [[Ada]] there'.")
    limits: Limits


def aspect_health(system: System) -> Health:
    schema = system.schema
    return Health(
        status="ok",
        aspects=list(schema.aspects),
        classes=list(schema.classes),
        meanings=[meaning or "other" for meaning in schema.meanings],
        titles={language: {name: schema.title(name, language) for name in schema.aspects} for language in LANGUAGES},
        checked=system.checked,
        limits=Limits(),
    )


def label_health(system: System[LabelSchema]) -> LabelHealth:
    schema = system.schema
    return LabelHealth(status="ok", labels=len(schema.labels), mentions=schema.mentions, limits=Limits())


# By kind of labels: what makes the answer of /health, and the form of those of /predict.
MESSAGES: dict[str, tuple[Callable[[Any], BaseModel], type[BaseModel]]] = {
    "aspects": (aspect_health, Answers),
    "labels": (label_health, LabelAnswers),
}
