"""Labelling of a well-spread sample of reviews by a language model, with no review paid for twice."""

from collections import Counter
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import islice
from typing import Any

from aspectkit.errors import AspectkitError, InputError
from aspectkit.features.corpora._candidates import LABELLED_BY
from aspectkit.features.labels._description import Description
from aspectkit.features.tables._table import fold_name
from aspectkit.features.tables._writers import label_cell
from aspectkit.pipeline.llm._endpoint import NO_CONNECTION, Endpoint, NoReplyError
from aspectkit.pipeline.llm._prompt import Prompt
from aspectkit.pipeline.llm._replies import ReplyStore
from aspectkit.pipeline.suggest._sampling import draw_distinct, spread_order
from aspectkit.support._console import note, progress
from aspectkit.support._storage import digest

MAX_COUNT = 50_000
MAX_REVIEW_CHARACTERS = 5000
MAX_FAULTS_IN_A_ROW = 10

_POOL = 10_000  # the reviews that are clustered
_TRIES_FOR_AN_EMPTY_REPLY = 3


class Labeller:
    """`kept` are the input's id and review columns. Its others stay behind, lest `train` take one for an aspect."""

    def __init__(self, description: Description, endpoint: Endpoint, store: ReplyStore, kept: Sequence[str]) -> None:
        self._classes = description.schema.classes
        self._prompt = Prompt(description)
        self._endpoint = endpoint
        self._store = store
        self._question = digest(endpoint.address, endpoint.model, endpoint.extra_body, self._prompt.instructions)
        self._earlier_question = digest(endpoint.model, self._prompt.instructions)  # as release 0.3 stored it
        self.columns = [*kept, LABELLED_BY]
        for aspect in description.schema.aspects:
            if fold_name(aspect) in map(fold_name, self.columns):
                raise InputError(f"the aspect {aspect!r} has the name of a column of the result. Rename the aspect.")
            self.columns.append(aspect)

    def choose(self, reviews: Iterable[tuple[str, Any]], count: int, source: str) -> dict[str, Any]:
        """Texts with their rows. Those that have a reply come first, so a grown file costs no more than it must."""
        if not 1 <= count <= MAX_COUNT:
            raise InputError(f"the count must be from 1 to {MAX_COUNT:,}, not {count}.")
        answered: dict[str, Any] = {}

        def sendable() -> Iterator[tuple[str, Any]]:
            too_long = 0
            for text, row in reviews:
                if len(text) > MAX_REVIEW_CHARACTERS:
                    too_long += 1
                    continue
                if self._stored(text):
                    answered.setdefault(text, row)
                yield text, row
            if too_long:
                note(f"Left out: {too_long:,} reviews of more than {MAX_REVIEW_CHARACTERS:,} characters")

        pool = list(draw_distinct(sendable(), max(count, _POOL)).items())
        if not pool:
            raise InputError(f"{source}: there is no review to label.")
        if len(pool) < count:
            note(f"{source}: there are only {len(pool):,} different reviews")
        order = spread_order([text for text, _ in pool[:_POOL]])
        rows = dict([*(pool[number] for number in order), *pool[_POOL:], *answered.items()])
        texts = sorted(rows, key=lambda text: text not in answered)[:count]
        return {text: rows[text] for text in texts}

    def estimate(self, texts: Collection[str]) -> str:
        unsent = [text for text in texts if not self._stored(text)]
        tokens_in, tokens_out = self._prompt.tokens(unsent)
        return (
            f"{len(unsent):,} reviews to send to {self._endpoint.model} at {self._endpoint.address}: about "
            f"{tokens_in:,} tokens in and {tokens_out:,} out. {len(texts) - len(unsent):,} more have a reply already."
        )

    def label(self, texts: Collection[str]) -> dict[str, list[Any]]:
        """For each review whose reply fits the schema, its cells from the review on. The others are counted aloud."""
        note(self.estimate(texts))
        try:
            failures = self._ask_all([text for text in texts if not self._stored(text)])
        except AspectkitError as error:
            kept = sum(self._stored(text) is not None for text in texts)
            advice = f" The {kept:,} replies so far are kept, and a rerun goes on from them." if kept else ""
            raise type(error)(f"{error}{advice}") from None
        replies = {text: reply for text in texts if (reply := self._stored(text))}
        faults = Counter(filter(None, map(self._fault, replies.values())))
        if faults:
            note(f"Warning: {faults.total():,} reviews are left out for their replies: {_in_words(faults)}.")
        if failures:
            note(f"Warning: {failures.total():,} requests failed, and a rerun sends them again: {_in_words(failures)}.")
        if faults.total() == len(replies):
            advice = f" Try another model, or delete {self._store.path} to ask this one again." if faults else ""
            raise AspectkitError(f"no review got labels.{advice}")
        return {
            text: [text, f"model: {self._endpoint.model}", *(label_cell(self._classes[label]) for label in labels)]
            for text, reply in replies.items()
            if not reply["cut"] and (labels := self._prompt.labels(reply["text"]))
        }

    def _stored(self, text: str) -> dict[str, Any] | None:
        """The review's reply, unless asking again may give a better one."""
        reply = self._store.get(digest(self._question, text)) or self._store.get(digest(self._earlier_question, text))
        if reply and reply["cut"]:
            return reply if reply.get("max_tokens", 0) >= self._endpoint.max_tokens else None
        return reply if reply and reply["text"].strip() else None

    def _fault(self, reply: dict[str, Any]) -> str | None:
        if reply["cut"]:
            return "cut short (a reasoning model may need a larger --max-tokens)"
        return "outside the schema" if self._prompt.labels(reply["text"]) is None else None

    def _ask(self, text: str) -> tuple[str | None, bool]:
        """Any fault, and whether there was a reply. It is stored here, so one that arrives after Ctrl-C is kept too."""
        for _ in range(_TRIES_FOR_AN_EMPTY_REPLY):
            try:
                answer, cut = self._endpoint.ask(self._prompt, text)
            except NoReplyError as error:
                return str(error), False
            if cut or answer.strip():
                reply = {"text": answer, "cut": cut, "max_tokens": self._endpoint.max_tokens}
                self._store.put(digest(self._question, text), reply)
                return self._fault(reply), True
        return "an empty reply", False

    def _ask_all(self, texts: Sequence[str]) -> Counter[str]:
        """Returns the failed requests by cause. A run of faults ends it, before more is spent on a wrong setup."""
        failures: Counter[str] = Counter()
        in_a_row: list[str] = []
        with progress("Labelling", len(texts)) as report, closing(self._outcomes(texts)) as outcomes:
            for done, (fault, replied) in enumerate(outcomes, 1):
                in_a_row = [*in_a_row, fault] if fault else []
                if fault and not replied:
                    failures[fault] += 1
                if len(in_a_row) >= MAX_FAULTS_IN_A_ROW or (done == 1 and fault == NO_CONNECTION):
                    raise AspectkitError(f"{self._endpoint.address} gave no usable reply: {_in_words(in_a_row)}.")
                report(done)
        if self._endpoint.usage:
            tokens_in, tokens_out = map(sum, zip(*self._endpoint.usage, strict=True))
            note(f"The endpoint counted {tokens_in:,} tokens in and {tokens_out:,} out")
        return failures

    def _outcomes(self, texts: Sequence[str]) -> Generator[tuple[str | None, bool], None, None]:
        """Each as it ends. The first goes alone, so a wrong key or URL costs one request. None waits in a queue."""
        unsent = iter(texts)
        with ThreadPoolExecutor(self._endpoint.concurrency) as pool:
            running = {pool.submit(self._ask, text) for text in islice(unsent, 1)}
            try:
                while running:
                    ended, running = wait(running, return_when=FIRST_COMPLETED)
                    yield from (request.result() for request in ended)
                    free = self._endpoint.concurrency - len(running)
                    running |= {pool.submit(self._ask, text) for text in islice(unsent, free)}
            finally:
                self._endpoint.stopped.set()  # or Ctrl-C would wait with the pool's threads


def _in_words(causes: Iterable[str]) -> str:
    return "; ".join(f"{count:,} x {cause}" for cause, count in Counter(causes).most_common(5))
