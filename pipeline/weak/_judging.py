"""What the entailment model says of a sample of the clauses, carried to all that the encoder has read."""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import Ridge

from aspectkit.pipeline.weak._entailment import Judge
from aspectkit.pipeline.weak._reading import Reading

_STATEMENTS = ("The review is positive.", "The review is negative.")
_WORDS_IN_A_STATEMENT = 8
_WORDS_TO_READ = 300_000
# Entailment is strict: of a mild verdict, the model gives odds of about one in twenty.
_EVEN_ODDS = -3.0
_SOFTNESS = 2.0
_OWN_WEIGHT = 0.8


def _chosen(reading: Reading, rng: np.random.Generator) -> np.ndarray:
    """Places in the encoder's sample."""
    places = rng.permutation(len(reading.sample))
    words = np.cumsum([len(reading.clauses.words[row]) + _WORDS_IN_A_STATEMENT for row in reading.sample[places]])
    return np.sort(places[len(_STATEMENTS) * words <= _WORDS_TO_READ])


def judged_verdicts(reading: Reading, judge: Judge, rng: np.random.Generator) -> np.ndarray:
    """[sample, 2]: each clause's lean from -1 to 1, and how much of an opinion it is from 0 to 1."""
    places = _chosen(reading, rng)
    texts = [reading.clauses.texts[row] for row in reading.sample[places]]
    questions = [(text, statement) for text in texts for statement in _STATEMENTS]
    odds = judge.log_odds(questions, f"Judge, {len(texts):,} clauses").reshape(len(texts), -1)
    positive, negative = expit((odds.T - _EVEN_ODDS) / _SOFTNESS)
    own = np.column_stack([positive - negative, np.maximum(positive, negative)])
    verdicts = Ridge().fit(reading.sample_vectors[places], own).predict(reading.sample_vectors)
    verdicts[places] += _OWN_WEIGHT * (own - verdicts[places])
    return verdicts.clip([-1, 0], 1)
