"""What the server answers for a model of label sets."""

from fastapi import HTTPException
from pydantic import BaseModel, Field

from aspectkit.errors import InputError
from aspectkit.pipeline.server._messages import Evidence, Limits, Reviews
from aspectkit.pipeline.system._label_system import LabelSystem


class Look(Evidence):
    weight: float


class LabelEvidence(Evidence):
    attention: list[Look] | None = Field(None, description="From `sgm`: the words that it weighed most for the label.")


class LabelPrediction(BaseModel):
    labels: list[str]
    ranked: list[tuple[str, float]] = Field(description="The best labels, best first, with calibrated probabilities.")
    evidence: dict[str, LabelEvidence] | None = None


class LabelPredictions(BaseModel):
    predictions: list[LabelPrediction] = Field(description="One for each text, in order.")


class LabelHealth(BaseModel):
    status: str
    labels: int = Field(description="How many labels the model knows.")
    mentions: bool = Field(description="Whether each text must mark a mention, as in 'He met [[Ada]] there'.")
    limits: Limits


def health(system: LabelSystem) -> LabelHealth:
    return LabelHealth(status="ok", labels=len(system.schema.labels), mentions=system.schema.mentions, limits=Limits())


def answer(system: LabelSystem, request: Reviews) -> LabelPredictions:
    try:
        for number, text in enumerate(request.texts):
            system.check(text, f"body.texts.{number}")
    except InputError as error:
        raise HTTPException(422, str(error)) from None
    answers = system.answers(request.texts, request.probabilities, request.evidence)
    return LabelPredictions(predictions=[LabelPrediction(**found) for found in answers])
