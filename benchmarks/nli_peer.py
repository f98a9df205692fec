"""Labels a file by zero-shot entailment: python benchmarks/nli_peer.py ASPECTS TEST OUT.csv

An aspect is mentioned if "this review is about it" is more entailed than contradicted, as in transformers' zero-shot
pipeline. Then "it is good" is entailed, neutral or contradicted, which gives the polarity.
"""

import json
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from common import read_corpus, write_corpus
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from aspectkit.features.labels._description import read_description
from aspectkit.features.labels._schema import MEANINGS
from aspectkit.features.text._language import CHINESE, language_of

MODEL = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
HYPOTHESES = {"zh": ("这条评论提到了{}。", "{}很好。"), "en": ("This review is about the {}.", "The {} is good.")}
POLARITIES = {"entailment": "positive", "neutral": "neutral", "contradiction": "negative"}


@torch.inference_mode()
def main(describe: str, test_file: str, out: str) -> None:
    schema = read_description(describe).schema
    test = read_corpus(Path(test_file))
    language = "zh" if language_of(test.texts) == CHINESE else "en"
    titles = np.array([schema.title(aspect, language) for aspect in schema.aspects])
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForSequenceClassification.from_pretrained(MODEL, dtype=torch.float32).eval()
    places = model.config.label2id
    classes = np.array([MEANINGS.index(POLARITIES[name]) for name in sorted(places, key=places.get)])

    def logits(text: str, hypothesis: str, subjects: np.ndarray) -> np.ndarray:
        hypotheses = [hypothesis.format(subject) for subject in subjects]
        options = {"truncation": "only_first", "max_length": 512, "padding": True, "return_tensors": "pt"}
        return model(**tokenizer([text] * len(subjects), hypotheses, **options)).logits.numpy()

    about, good = HYPOTHESES[language]
    labels = np.zeros((len(test), len(titles)), dtype=int)
    began = time.monotonic()
    for row, text in enumerate(test.texts):
        topics = logits(text, about, titles)
        mentioned = topics[:, places["entailment"]] > topics[:, places["contradiction"]]
        if mentioned.any():
            labels[row, mentioned] = classes[logits(text, good, titles[mentioned]).argmax(1)]
    Path(out).with_suffix(".json").write_text(json.dumps({"predicting": time.monotonic() - began}), encoding="utf-8")
    write_corpus(Path(out), replace(test, schema=schema, labels=labels))


if __name__ == "__main__":
    main(*sys.argv[1:])
