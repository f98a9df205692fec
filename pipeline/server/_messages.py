"""What the server takes and answers, and its limits."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from aspectkit.features.text._text import MAX_CHARACTERS

MAX_BODY_BYTES = 2 * 2**20
MAX_BATCH = 256


class Reviews(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    texts: list[Annotated[str, Field(max_length=MAX_CHARACTERS)]] = Field(max_length=MAX_BATCH)
    probabilities: bool = Field(False, description="Add each class's calibrated probability.")
    evidence: bool = Field(False, description="Add the clause behind each mentioned aspect's label.")


class Evidence(BaseModel):
    """Offsets count Unicode code points of the text as sent, and `end` is exclusive."""

    start: int
    end: int
    text: str


class Verdict(BaseModel):
    label: str = Field(description="In the training file's own words; empty where a blank meant not mentioned.")
    meaning: str = Field(description="not mentioned, negative, neutral, positive or other.")
    probabilities: dict[str, float] | None = None
    evidence: Evidence | None = None


class Prediction(BaseModel):
    aspects: dict[str, Verdict]


class Predictions(BaseModel):
    predictions: list[Prediction] = Field(description="One for each text, in order.")


class Limits(BaseModel):
    body_bytes: int = MAX_BODY_BYTES
    batch: int = MAX_BATCH
    text_characters: int = MAX_CHARACTERS


class Health(BaseModel):
    status: str
    aspects: list[str]
    classes: list[str]
    limits: Limits


class Problem(BaseModel):
    detail: str
