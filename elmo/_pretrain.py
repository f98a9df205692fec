"""Pretraining of the biLM on unlabelled sentences. A rerun goes on from the last checkpoint."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectkit.elmo._bilm import BiLM, checksums, number_sentences, pad_sentences, reverse_rows
from aspectkit.elmo._distributed import rank_and_size, synchronised
from aspectkit.elmo._folder import RECORD, read_bilm, write_bilm
from aspectkit.elmo._options import Options
from aspectkit.errors import AspectkitError, InputError
from aspectkit.features.text._text import Document
from aspectkit.features.text._vocabulary import UNK, Vocabulary
from aspectkit.features.vectors._batching import length_batches
from aspectkit.support._console import note, progress
from aspectkit.support._storage import digest, read_record
from aspectkit.support._tensors import read_checkpoint, write_checkpoint
from aspectkit.support._threads import mixed_precision

CHECKPOINT = "elmo-checkpoint.safetensors"
_SECONDS_BETWEEN_CHECKPOINTS = 60.0
_HELD_OUT_SHARE, _HELD_OUT_MOST = 0.02, 1000


@dataclass(frozen=True)
class Schedule:
    epochs: int
    max_steps: int | None
    batch_words: int
    rate: float
    negatives: int
    seed: int


class _LanguageModel(nn.Module):
    """The biLM with one softmax for both directions, over the vocabulary and the two sentence marks."""

    def __init__(self, bilm: BiLM, words: Sequence[str], vocabulary: Vocabulary, sentences: int) -> None:
        super().__init__()
        self.bilm = bilm
        counts = torch.tensor([sentences, sentences, *vocabulary.counts]) + 1.0
        self.softmax = nn.Linear(bilm.options.width, len(counts))
        with torch.no_grad():
            self.softmax.bias.copy_((counts / counts.sum()).log())
        self.noise = nn.Buffer(counts**0.75 / (counts**0.75).sum(), persistent=False)
        self.spellings = nn.Buffer(bilm.spellings(words), persistent=False)
        classes = [0, 1, *(vocabulary.number(word) + 2 for word in words[2:])]
        self.classes = nn.Buffer(torch.tensor(classes), persistent=False)

    def forward(self, numbers: Tensor, lengths: Tensor, negatives: int | None) -> tuple[Tensor, int]:
        """The summed loss of predicting each word from either side, and the number of predictions."""
        distinct, places = numbers.unique(return_inverse=True)
        words = functional.embedding(places, self.bilm.characters(self.spellings[distinct]))  # [B, T, width]
        classes = self.classes[numbers][..., None]
        sides = (words, classes), (reverse_rows(words, lengths), reverse_rows(classes, lengths))
        real = torch.arange(1, numbers.shape[1], device=numbers.device) < lengths[:, None]
        with mixed_precision(numbers.device):  # the other products change shape at every step, and gain nothing
            tops = [self.bilm.direction(index, side[:, :-1])[-1] for index, (side, _) in enumerate(sides)]
        states = torch.cat([top[real] for top in tops]).float()
        targets = torch.cat([side[:, 1:, 0][real] for _, side in sides])
        if negatives is None or negatives >= len(self.noise):
            parts = zip(states.split(1024), targets.split(1024), strict=True)
            losses = [functional.cross_entropy(self.softmax(part), gold, reduction="sum") for part, gold in parts]
            return torch.stack(losses).sum(), len(targets)
        return self._sampled_loss(states, targets, negatives), len(targets)

    def _sampled_loss(self, states: Tensor, targets: Tensor, negatives: int) -> Tensor:
        """Sampled softmax (Jean et al. 2015), with one draw of wrong words for the whole batch."""
        drawn = torch.multinomial(self.noise, negatives, replacement=True)
        chosen = torch.cat([targets, drawn])
        sizes = [len(targets), negatives]
        true_rows, drawn_rows = self.softmax.weight.index_select(0, chosen).split(sizes)
        corrected = self.softmax.bias.index_select(0, chosen) - (negatives * self.noise[chosen]).log()
        true_bias, drawn_bias = corrected.split(sizes)
        true = (states * true_rows).sum(1) + true_bias
        wrong = torch.addmm(drawn_bias, states, drawn_rows.T).masked_fill(targets[:, None] == drawn, -1e4)
        return -torch.cat([true[:, None], wrong], 1).log_softmax(1)[:, 0].sum()


@torch.no_grad()
def _perplexity(model: _LanguageModel, rows: Sequence[np.ndarray], device: torch.device) -> float:
    results = [
        model(*pad_sentences([rows[index] for index in batch], device), None)
        for batch in length_batches(np.array([len(row) for row in rows]), 256, 2048)
    ]
    return math.exp(min(sum(float(loss) for loss, _ in results) / sum(count for _, count in results), 50))


def pretrain(
    documents: Sequence[Document],
    vocabulary: Vocabulary,
    options: Options,
    schedule: Schedule,
    folder: Path,
    device: torch.device,
    unknown: bool = False,
) -> BiLM:
    """Train a biLM into `folder`, or load it from there if the same job has finished before.

    With `unknown`, it reads the words outside the `vocabulary` as `<unk>`.
    Under `torchrun` the processes share out each batch, so the steps are those of one process. Only the first writes.
    """
    # Each sentence counts once, so a held-out one is never also trained on.
    words, rows = number_sentences(list(dict.fromkeys(s for document in documents for s in document.sentences())))
    if len(rows) < 2:
        raise InputError("ELMo needs at least two different sentences to pretrain on.")
    key = digest(words, np.concatenate(rows), vocabulary.words, asdict(options), asdict(schedule), *[UNK] * unknown)
    if (folder / RECORD).is_file() and (record := read_record(folder / RECORD, "elmo")).get("key") == key:
        note(f"ELMo: already pretrained, held-out perplexity {record['perplexities'][-1]:.1f}")
        return read_bilm(folder)

    rng = np.random.default_rng(schedule.seed)
    rows = [rows[index] for index in rng.permutation(len(rows))]
    held = int(np.clip(len(rows) * _HELD_OUT_SHARE, 1, _HELD_OUT_MOST))
    held_out, rows = rows[:held], rows[held:]
    lengths = np.array([len(row) for row in rows])
    epochs = [length_batches(lengths, len(rows), schedule.batch_words, rng) for _ in range(schedule.epochs)]
    batches = [batch for epoch in epochs for batch in epoch][: schedule.max_steps]
    epoch_ends = {*np.cumsum([len(epoch) for epoch in epochs]).tolist(), len(batches)}

    torch.manual_seed(schedule.seed)
    bilm = BiLM(options, checksums(vocabulary.words) if unknown else None)
    model = _LanguageModel(bilm, words, vocabulary, len(rows)).to(device)
    optimiser = torch.optim.Adam(model.parameters(), schedule.rate, betas=(0.9, 0.98), fused=True)
    done, perplexities = 0, []
    if saved := read_checkpoint(folder / CHECKPOINT, key, optimiser):
        model.load_state_dict(saved[0]["model"])
        done, perplexities = saved[1]["step"], saved[1]["perplexities"]
        note(f"ELMo: going on from step {done:,}")
    saved_at, (rank, size), shared = time.monotonic(), rank_and_size(), synchronised(model)
    with progress("ELMo pretraining", len(batches), done) as report:
        for step, batch in enumerate(batches[done:], done + 1):
            torch.manual_seed(schedule.seed * 1_000_003 + step)  # so that a resumed run draws the same wrong words
            share = step / len(batches)
            optimiser.param_groups[0]["lr"] = schedule.rate * min(share / 0.03, 1.0, 0.02 + 2 * (1 - share))
            own = batch[rank::size]
            # A process that the batch has no sentence for still has to answer the others, with a weight of zero.
            sentences = [rows[index] for index in (own if len(own) else batch[:1])]
            loss, _ = shared(*pad_sentences(sentences, device), schedule.negatives)
            optimiser.zero_grad()
            (loss * size * bool(len(own)) / int(2 * (lengths[batch] - 1).sum())).backward()
            if not nn.utils.clip_grad_norm_(model.parameters(), 1.0).isfinite():
                raise AspectkitError(
                    f"ELMo's loss is not finite at step {step}; the last checkpoint is kept. "
                    "Lower elmo.rate and run again."
                )
            optimiser.step()
            if rank:
                continue
            if step in epoch_ends:
                perplexities.append(_perplexity(model, held_out, device))
                note(f"ELMo: step {step:,}, held-out perplexity {perplexities[-1]:.1f}")
            if step < len(batches) and time.monotonic() - saved_at >= _SECONDS_BETWEEN_CHECKPOINTS:
                state = {"step": step, "perplexities": perplexities}
                write_checkpoint(folder / CHECKPOINT, key, {"model": model.state_dict()}, optimiser, state)
                saved_at = time.monotonic()
            report(step)
    if not rank:
        write_bilm(model.bilm, folder, key=key, perplexities=perplexities)
        (folder / CHECKPOINT).unlink(missing_ok=True)
    return model.bilm.eval()
