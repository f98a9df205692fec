"""A whole kind of model in one file: it counts the classes that go with each character."""

from dataclasses import dataclass

import numpy as np

from aspectkit.errors import InputError
from aspectkit.pipeline.models._model import Recipe
from aspectkit.support._storage import read_arrays, write_arrays

BUCKETS = 4093


def characters(texts):
    marks = np.zeros((len(texts), BUCKETS))
    for row, text in enumerate(texts):
        marks[row, [ord(character) % BUCKETS for character in text]] = 1
    return marks


@dataclass
class Counts:
    config: object
    segmenter: object
    counts: np.ndarray  # [characters, A, C]

    def scores(self, texts, cache=None):
        shares = (self.counts + self.config.linear.c) / (self.counts + self.config.linear.c).sum(-1, keepdims=True)
        odds = np.exp(np.einsum("nk,kac->nac", characters(texts), shares**8))
        return odds / odds.sum(-1, keepdims=True)

    def save(self, folder):
        write_arrays(folder / "counts.npz", counts=self.counts)


@dataclass
class Learner:
    job: object

    def fit(self, fold, folder, report):
        texts = np.array(self.job.texts)
        counts = np.einsum("nk,nac->kac", characters(texts[fold.training]), fold.targets[fold.training])
        model = Counts(self.job.config, self.job.segmenter, counts)
        model.save(folder)
        return model.scores(texts[fold.held]), []


def check(job):
    if job.config.elmo.enabled:
        raise InputError("counting needs no ELMo.")


def recipe(job):
    def assemble(folders):
        return Counts(job.config, job.segmenter, sum(read_arrays(f / "counts.npz")["counts"] for f in folders))

    return Recipe(job.config, "", Learner(job), assemble)


def load(folder, config, segmenter, schema, device):
    return Counts(config, segmenter, read_arrays(folder / "counts.npz")["counts"])


def cost(job, words):
    return 1e-6 * words.labelled, 0


def space(preset):
    return {"linear.c": [0.1, 1.0]}
