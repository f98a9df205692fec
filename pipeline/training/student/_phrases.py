"""Written Chinese phrases for the official aspects: emoji, terse verdicts, and complaints that imply an aspect."""

import tomllib
from pathlib import Path

import numpy as np

from aspectkit.features.labels._schema import NEUTRAL, AspectSchema
from aspectkit.pipeline.training.student._pseudo_labels import ClauseLabels

_BARE_NOUN = 0.05  # how much a noun with no verdict counts as a neutral mention
_PAIR_FREQUENCY = 0.3  # beside a whole phrase's 1, since the pairs share their words


def written_phrases(schema: AspectSchema) -> tuple[list[str], ClauseLabels, np.ndarray]:
    """Those of the schema's aspects and polarities, with their labels and how often each should come up."""
    written = tomllib.loads(Path(__file__).with_name("phrases.toml").read_text(encoding="utf-8"))
    meanings = schema.meanings[1:]
    found: dict[str, tuple[str, str, float, float]] = {}  # its aspect, polarity, mention and frequency
    for aspect in (aspect for aspect in schema.aspects if aspect in written["aspects"]):
        entry = written["aspects"][aspect]
        nouns = entry.get("nouns", "").split()
        for meaning in meanings:
            signs, verdicts = (written[kind].get(meaning, "").split() for kind in ("signs", "verdicts"))
            pairs = (noun + verdict for noun in nouns for verdict in (*signs, *verdicts))
            found |= dict.fromkeys(pairs, (aspect, meaning, 1, _PAIR_FREQUENCY))
            alone = entry.get(meaning, "").split() + signs * (aspect in schema.overall[:1])
            found |= dict.fromkeys(alone, (aspect, meaning, 1, 1))
        if NEUTRAL in meanings:
            named = (frame.format(noun) for noun in nouns for frame in written["frames"].split())
            found |= dict.fromkeys(named, (aspect, NEUTRAL, _BARE_NOUN, 1))

    texts = [text for text in found if text not in written["checks"].split()]
    shape = (len(texts), len(schema.aspects))
    labels = ClauseLabels(np.zeros(shape), np.zeros((*shape, len(meanings))))
    for row, text in enumerate(texts):
        aspect, meaning, mention, _ = found[text]
        labels.mentions[row, schema.aspects.index(aspect)] = mention
        labels.polarities[row, :, meanings.index(meaning)] = 1
    return texts, labels, np.array([found[text][-1] for text in texts])
