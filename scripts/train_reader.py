"""Rebuilds the reader's weights from the model-written reviews: python scripts/train_reader.py [--without PATTERN]"""

import argparse
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from aspectkit.features.labels._description import Aspect
from aspectkit.features.text._text import normalise
from aspectkit.pipeline.encoders._catalogue import MULTILINGUAL
from aspectkit.pipeline.encoders._encoder import Encoder
from aspectkit.pipeline.encoders._halves import lower_half, upper_half
from aspectkit.pipeline.reader._cues import CATCH_ALL, SUMMARIES, Cues, matches, queries, unit, with_catch_all
from aspectkit.pipeline.reader._head import Head
from aspectkit.pipeline.reader._network import (
    ADAPTED_LAYERS,
    SHIPPED,
    Projection,
    adapted_top,
    cue_vectors,
    piece_states,
    signature,
)
from aspectkit.pipeline.reader._passages import size
from aspectkit.pipeline.reader._reading import KINDS, WIDTH, tokenize
from aspectkit.support._console import note, progress
from aspectkit.support._tensors import write_weights

WRITTEN = SHIPPED.with_name("written")
ABSENT, NEGATIVE, NEUTRAL, POSITIVE = range(4)
SIGNS = {"-": NEGATIVE, "0": NEUTRAL, "+": POSITIVE}
HEAD_RATE, ADAPTER_RATE = 4e-3, 7e-4
PASSAGES, PIECES = 32, 900  # the most in a batch
CUES = 12  # of an aspect's phrases and of its terms, drawn anew for each description
DESCRIPTIONS = 5  # drawn for each domain in each epoch
FORMS = (0.12, 0.5, 0.38)  # how often aspects have a name alone, a description too, and words too
# An aspect that takes what the others leave. One that names remarks also takes, as neutral, what judges nothing.
CATCH_ALLS = [
    (Cues.of(Aspect(name, {}, description)), takes_remarks)
    for name, description, takes_remarks in (
        ("other", "", False),
        ("other", "anything else", False),
        ("miscellaneous", "everything else", False),
        ("其他", "以上都不包括的评价", False),
        ("misc", "the rest: anecdotes, remarks and general opinions", True),
        ("other comments", "anything else, including stories and background", True),
        ("其它", "闲聊、经历和笼统的评价", True),
    )
]
UNSEEN = Cues.of(CATCH_ALL)  # the one that is added to a description which has none
WHITENING = 0.25  # 0 keeps the axes' variances, and 1 makes them equal


@dataclass(frozen=True)
class Domain:
    """`forms` has each aspect's cues in each of the FORMS. A file of kinds has KINDS for its aspects."""

    forms: list[list[Cues]]
    passages: list[tuple[str, list[int]]]
    is_kinds: bool

    @property
    def catch_all(self) -> set[int]:
        """The aspects that take what the others leave."""
        names = [forms[0].names[0] for forms in self.forms]
        return {number for number, name in enumerate(names) if len(with_catch_all([Aspect(name)])) == 1}

    @property
    def general(self) -> set[int]:
        """The aspects that judge the whole."""
        summaries = [forms[1].summaries[0] for forms in self.forms]
        return {number for number, text in enumerate(summaries) if re.search("overall|general|whole|[总整]体", text)}


@dataclass(frozen=True)
class Drawn:
    """A description of a domain, each of whose aspects stands for a group of the domain's own."""

    groups: list[list[int]]
    aspects: list[Cues]
    queries: Tensor
    takes_remarks: bool


@dataclass(frozen=True)
class Example:
    text: str
    labels: list[int]
    aspects: list[Cues]
    queries: Tensor | None  # none for kinds


def joined(labels: Sequence[int]) -> int:
    """The verdict of several together. Praise with a complaint is neutral."""
    opinions = set(labels) - {ABSENT, NEUTRAL}
    return opinions.pop() if len(opinions) == 1 else NEUTRAL if any(labels) else ABSENT


def read_domain(file: Path) -> Domain:
    """See the README beside the files. One line in three is read with the next line of its review."""
    header, _, body = file.read_text(encoding="utf-8").partition("\n---\n")
    forms, names = [], []
    for line in re.findall(r"^[^#\n].*", header, re.MULTILINE):
        name, description, words = map(str.strip, re.fullmatch(r"([^:]*):?([^|]*)\|?(.*)", line).groups())
        whole = Aspect(name, {}, description, tuple(words.split(",")))
        forms.append([Cues.of(aspect) for aspect in (Aspect(name), replace(whole, words=()), whole)])
        names.append(name)
    passages: list[tuple[str, list[int]]] = []
    for line in filter(str.strip, body.splitlines()):
        text, marks = map(str.strip, line.removeprefix("> ").rsplit("|", 1))
        labels = [ABSENT] * len(names)
        for mark in filter(None, map(str.strip, marks.split(";"))):
            labels[names.index(mark[:-1].strip())] = SIGNS[mark[-1]]
        if line.startswith("> ") and random.Random(text).random() < 1 / 3 and size(passages[-1][0] + text) < 220:
            before, its_labels = passages.pop()
            text, labels = f"{before} {text}", list(map(joined, zip(its_labels, labels, strict=True)))
        passages.append((normalise(text), labels))
    return Domain(forms, passages, tuple(names) == KINDS)


def draw_groups(domain: Domain, vectors: dict[str, np.ndarray]) -> list[list[int]]:
    """Some of the aspects, with near ones merged, since each user draws the lines in other places."""
    dropped = 0.75 if random.random() < 0.12 else 0.3 * random.random()
    groups = [[number] for number in range(len(domain.forms)) if random.random() > dropped] or [[0]]
    while len(groups) > 3 and random.random() < 0.45:
        summaries = unit(np.stack([vectors[domain.forms[group[0]][1].summaries[0]].ravel() for group in groups]))
        chosen = random.randrange(len(groups))
        nearest = np.argsort(summaries @ summaries[chosen])[-2]
        groups[nearest] += groups[chosen]
        del groups[chosen]
    return groups


def draw_cues(domain: Domain, group: list[int], usual_form: int) -> Cues:
    form = usual_form if random.random() < 0.85 else random.randrange(len(FORMS))
    fields = {}
    for field in ("names", "summaries", "phrases", "terms"):
        texts = list(dict.fromkeys(text for number in group for text in getattr(domain.forms[number][form], field)))
        fields[field] = random.sample(texts, len(texts))
    return Cues(**fields)


def draw_description(domain: Domain, vectors: dict[str, np.ndarray], usual_form: int) -> Drawn:
    groups = draw_groups(domain, vectors)
    catch_all, takes_remarks = random.choice(CATCH_ALLS) if random.random() < 0.15 else (UNSEEN, False)
    if random.random() < (0.15 if catch_all is UNSEEN else 0.85):
        groups = [group for group in groups if not domain.general.intersection(group)] or groups
    aspects = [draw_cues(domain, group, usual_form) for group in groups]
    lacks_catch_all = not domain.catch_all.intersection(chain(*groups))
    if lacks_catch_all:
        groups.append(sorted(set(range(len(domain.forms))).difference(*groups)))
        aspects.append(catch_all)
    asked = torch.from_numpy(queries(aspects, vectors, CUES))
    repeats = torch.arange(CUES) % ((asked.shape[1] - SUMMARIES) // 2)
    listed = [block[:, repeats] for block in asked[:, SUMMARIES:].chunk(2, 1)]
    return Drawn(groups, aspects, torch.cat([asked[:, :SUMMARIES], *listed], 1), takes_remarks and lacks_catch_all)


def draw_examples(domain: Domain, vectors: dict[str, np.ndarray]) -> Iterator[Example]:
    if domain.is_kinds:
        yield from (Example(text, labels, [], None) for text, labels in domain.passages)
        return
    forms = random.choices(range(len(FORMS)), FORMS, k=DESCRIPTIONS)
    descriptions = [draw_description(domain, vectors, form) for form in forms]
    for text, labels in domain.passages:
        drawn = random.choice(descriptions)
        merged = [joined([labels[number] for number in group]) for group in drawn.groups]
        if drawn.takes_remarks and not any(labels):
            merged[-1] = NEUTRAL
        yield Example(text, merged, drawn.aspects, drawn.queries)


def fit_projection(encoder: Encoder, sample: list[np.ndarray]) -> Projection:
    """The main axes of the pretrained states, scaled so that a piece's vector has a variance of 1."""
    projection = Projection()
    for layer, blocks in enumerate(piece_states(encoder, upper_half(encoder.quick, ADAPTED_LAYERS), sample)):
        states = functional.layer_norm(torch.cat([block[1:-1] for block in blocks]), (encoder.width,))
        variances, axes = torch.linalg.eigh(states.T.cov())
        axes = (axes * variances.clamp(1e-9) ** (-WHITENING / 2)).flip(1)[:, :WIDTH]
        projection.means[layer] = states.mean(0)
        projection.axes[layer] = axes / ((states - states.mean(0)) @ axes).std()
    return projection


class Training:
    """The frozen layers read each passage once."""

    def __init__(self, domains: list[Domain]) -> None:
        self.domains, self.encoder, self.head = domains, Encoder(MULTILINGUAL), Head()
        texts = list(dict.fromkeys(text for domain in domains for text, _ in domain.passages))
        ids, offsets = zip(*tokenize(self.encoder.tokenizer, texts), strict=True)
        note(f"{len(domains)} files, {len(texts):,} passages, {sum(map(len, ids)):,} pieces")
        self.offsets = dict(zip(texts, offsets, strict=True))
        self.projection = fit_projection(self.encoder, random.sample(ids, min(len(ids), 1200)))
        cues = [form for domain in domains for forms in domain.forms for form in forms]
        cues += [UNSEEN, *(catch_all for catch_all, _ in CATCH_ALLS)]
        self.vectors = cue_vectors(self.encoder, self.projection, [text for form in cues for text in form.encoded])
        states = self.encoder.states(ids, lower_half(self.encoder.quick, ADAPTED_LAYERS))
        self.frozen = dict(zip(texts, states, strict=True))
        self.top = adapted_top(self.encoder, gradients=True)
        self.adapters = {name: weights for name, weights in self.top.named_parameters() if weights.requires_grad}

    def batches(self) -> list[list[Example]]:
        """An epoch's, each of passages of like length from many domains."""
        examples = [example for domain in self.domains for example in draw_examples(domain, self.vectors)]
        random.shuffle(examples)
        examples.sort(key=lambda one: (one.queries is None, len(self.frozen[one.text]) // 2, len(one.labels)))
        batches = [examples[:1]]
        for example in examples[1:]:
            last = batches[-1]
            is_full = len(last) == PASSAGES or len(last) * len(self.frozen[example.text]) > PIECES
            if is_full or (example.queries is None) != (last[0].queries is None):
                batches.append([])
            batches[-1].append(example)
        return random.sample(batches, len(batches))

    def loss(self, batch: list[Example]) -> Tensor:
        states = [self.frozen[one.text] for one in batch]
        frozen = pad_sequence(states, batch_first=True)
        is_piece = torch.arange(frozen.shape[1]) < torch.tensor(list(map(len, states)))[:, None]
        last = self.top(inputs_embeds=frozen, attention_mask=is_piece.long()).last_hidden_state
        pieces = self.projection(last, frozen)
        labels = pad_sequence([torch.tensor(one.labels) for one in batch], batch_first=True, padding_value=-1)
        if batch[0].queries is None:
            means = (pieces.flatten(2) * is_piece[..., None]).sum(1) / is_piece.sum(1, keepdim=True)
            logits = self.head.kinds(functional.dropout(means, 0.2))
            return functional.binary_cross_entropy_with_logits(logits, (labels > 0).float(), reduction="sum")
        found = torch.zeros(*labels.shape, frozen.shape[1], 2)
        for row, one in enumerate(batch):
            own = torch.from_numpy(matches(one.aspects, one.text, self.offsets[one.text]))
            found[row, : own.shape[0], : own.shape[1]] = own
        asked = pad_sequence([one.queries for one in batch], batch_first=True)
        classes, _ = self.head(pieces, asked, found, is_piece, labels >= 0)
        return functional.nll_loss(classes.flatten(0, 1), labels.flatten(), ignore_index=-1, reduction="sum")

    def run(self, epochs: int) -> None:
        batches = [batch for _ in range(epochs) for batch in self.batches()]
        groups = [{"params": self.head.parameters()}, {"params": self.adapters.values()}]
        optimiser = torch.optim.AdamW(groups, weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser,
            [HEAD_RATE, ADAPTER_RATE],
            len(batches),
            pct_start=0.06,
            anneal_strategy="linear",
            cycle_momentum=False,
        )
        with progress("Training", len(batches)) as report:
            for step, batch in enumerate(batches, 1):
                (self.loss(batch) / (10 * PASSAGES)).backward()
                nn.utils.clip_grad_norm_([*self.head.parameters(), *self.adapters.values()], 1)
                optimiser.step()
                optimiser.zero_grad()
                schedule.step()
                report(step)

    def save(self, file: Path) -> None:
        parts = {"head": self.head.state_dict(), "projection": self.projection.state_dict(), "adapters": self.adapters}
        weights = {f"{part}.{name}": value.half() for part, values in parts.items() for name, value in values.items()}
        write_weights(file, weights | {"signature": signature(self.encoder)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--without", help="leave out the files that match this pattern")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--out", type=Path, default=SHIPPED)
    options = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    files = [file for file in sorted(WRITTEN.glob("*.txt")) if not (options.without and file.match(options.without))]
    training = Training(list(map(read_domain, files)))
    training.run(options.epochs)
    training.save(options.out)


if __name__ == "__main__":
    main()
