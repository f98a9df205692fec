"""Labelling of a well-spread sample of reviews by a language model, with no review paid for twice."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import Any

from aspectkit.errors import AspectkitError, InputError
from aspectkit.features.labels._description import Description
from aspectkit.pipeline.llm._endpoint import NO_CONNECTION, Endpoint, NoReplyError, Reply
from aspectkit.pipeline.llm._prompt import Prompt
from aspectkit.pipeline.llm._replies import ReplyStore
from aspectkit.pipeline.suggest._sampling import draw_distinct
from aspectkit.pipeline.suggest._spread import spread_order
from aspectkit.support._console import note, progress
from aspectkit.support._storage import digest

MAX_COUNT = 50_000
MAX_REVIEW_CHARACTERS = 5000
MAX_FAULTS_IN_A_ROW = 10

_POOL = 10_000  # the reviews that are clustered
_TRIES_FOR_AN_EMPTY_REPLY = 3


@dataclass(frozen=True)
class Labelled:
    """A review with a word of the schema for each aspect. `row` is whatever came with the text."""

    text: str
    row: Any
    labels: list[str]


class Labeller:
    def __init__(self, description: Description, endpoint: Endpoint, store: ReplyStore) -> None:
        self._classes = description.schema.classes
        self._prompt = Prompt(description)
        self._endpoint = endpoint
        self._store = store
        self._question = digest(endpoint.address, endpoint.model, endpoint.extra_body, self._prompt.instructions)
        self._earlier_question = digest(endpoint.model, self._prompt.instructions)  # as release 0.3 stored it

    def choose(self, reviews: Iterable[tuple[str, Any]], count: int, source: str) -> dict[str, Any]:
        """Texts with their rows. Those that have a reply come first, so a grown file costs no more than it must."""
        if not 1 <= count <= MAX_COUNT:
            raise InputError(f"the count must be from 1 to {MAX_COUNT:,}, not {count}.")
        answered: dict[str, Any] = {}
        too_long = 0

        def sendable() -> Iterator[tuple[str, Any]]:
            nonlocal too_long
            for text, row in reviews:
                if len(text) > MAX_REVIEW_CHARACTERS:
                    too_long += 1
                    continue
                if self._stored(text):
                    answered.setdefault(text, row)
                yield text, row

        pool = draw_distinct(sendable(), max(count, _POOL))
        if too_long:
            note(f"Left out: {too_long:,} reviews of more than {MAX_REVIEW_CHARACTERS:,} characters")
        if not pool:
            raise InputError(f"{source}: there is no review to label.")
        if len(pool) < count:
            note(f"{source}: there are only {len(pool):,} different reviews")
        order = spread_order([text for text, _ in pool[:_POOL]])
        rows = dict([*(pool[number] for number in order), *pool[_POOL:], *answered.items()])
        texts = sorted(rows, key=lambda text: text not in answered)[:count]
        return {text: rows[text] for text in texts}

    def estimate(self, texts: Collection[str]) -> str:
        estimates = [self._prompt.tokens(text) for text in texts if not self._stored(text)]
        tokens_in = sum(request for request, _ in estimates)
        tokens_out = sum(reply for _, reply in estimates)
        answered = len(texts) - len(estimates)
        return (
            f"{len(estimates):,} reviews to send to {self._endpoint.model} at {self._endpoint.address}: about "
            f"{tokens_in:,} tokens in and {tokens_out:,} out. {answered:,} more have a reply already."
        )

    def label(self, chosen: dict[str, Any]) -> list[Labelled]:
        """The reviews whose reply fits the schema. The others are counted aloud."""
        try:
            failures = self._ask_all([text for text in chosen if not self._stored(text)])
        except AspectkitError as error:
            kept = sum(self._stored(text) is not None for text in chosen)
            advice = f" The {kept:,} replies so far are kept, and a rerun goes on from them." if kept else ""
            raise type(error)(f"{error}{advice}") from None
        labelled = []
        faults: Counter[str] = Counter()
        for text, row in chosen.items():
            if (reply := self._stored(text)) is None:
                continue
            if fault := self._fault(reply):
                faults[fault] += 1
                continue
            numbers = self._prompt.labels(reply.text) or []
            labelled.append(Labelled(text, row, [self._classes[number] for number in numbers]))
        if faults:
            note(f"Warning: {faults.total():,} reviews are left out for their replies: {_in_words(faults)}.")
        if failures:
            note(f"Warning: {failures.total():,} requests failed, and a rerun sends them again: {_in_words(failures)}.")
        if not labelled:
            advice = f" Try another model, or delete {self._store.path} to ask this one again." if faults else ""
            raise AspectkitError(f"no review got labels.{advice}")
        return labelled

    def _stored(self, text: str) -> Reply | None:
        """The review's reply, unless asking again may give a better one."""
        get = self._store.get
        entry = get(digest(self._question, text)) or get(digest(self._earlier_question, text))
        if entry is None:
            return None
        reply = Reply(entry["text"], entry["cut"])
        has_more_room = reply.cut and entry.get("max_tokens", 0) < self._endpoint.max_tokens
        return None if reply.empty or has_more_room else reply

    def _fault(self, reply: Reply) -> str | None:
        if reply.cut:
            return "cut short (a reasoning model may need a larger --max-tokens)"
        return "outside the schema" if self._prompt.labels(reply.text) is None else None

    def _ask(self, text: str) -> Reply:
        """The thread stores the reply itself, so one that arrives after Ctrl-C is kept too."""
        for _ in range(_TRIES_FOR_AN_EMPTY_REPLY):
            reply = self._endpoint.ask(self._prompt, text)
            if not reply.empty:
                entry = {"text": reply.text, "cut": reply.cut, "max_tokens": self._endpoint.max_tokens}
                self._store.put(digest(self._question, text), entry)
                return reply
        raise NoReplyError("an empty reply")

    def _ask_all(self, texts: Sequence[str]) -> Counter[str]:
        """Returns the failed requests by cause. A run of faults ends it, before more is spent on a wrong setup."""
        failures: Counter[str] = Counter()
        in_a_row: Counter[str] = Counter()
        replies = []
        if not texts:
            return failures
        with ExitStack() as stack, progress("Labelling", len(texts)) as report:
            pool = stack.enter_context(ThreadPoolExecutor(self._endpoint.concurrency))
            stack.callback(self._endpoint.stop_waiting)  # or Ctrl-C would wait with the pool's threads
            for done, request in enumerate(self._requests(pool, texts), 1):
                try:
                    replies.append(request.result())
                    fault = self._fault(replies[-1])
                except NoReplyError as error:
                    fault = str(error)
                    failures[fault] += 1
                if fault:
                    in_a_row[fault] += 1
                else:
                    in_a_row.clear()
                if in_a_row.total() >= MAX_FAULTS_IN_A_ROW or (done == 1 and fault == NO_CONNECTION):
                    raise AspectkitError(f"{self._endpoint.address} gave no usable reply: {_in_words(in_a_row)}.")
                report(done)
        if tokens_in := sum(reply.tokens_in for reply in replies):
            tokens_out = sum(reply.tokens_out for reply in replies)
            note(f"The endpoint counted {tokens_in:,} tokens in and {tokens_out:,} out")
        return failures

    def _requests(self, pool: ThreadPoolExecutor, texts: Sequence[str]) -> Iterator[Future[Reply]]:
        """Each as it ends. The first goes alone, so a wrong key or URL costs one request. None waits in a queue."""
        unsent = iter(texts)
        running = {pool.submit(self._ask, next(unsent))}
        while running:
            ended, running = wait(running, return_when=FIRST_COMPLETED)
            yield from ended
            for text in islice(unsent, self._endpoint.concurrency - len(running)):
                running.add(pool.submit(self._ask, text))


def _in_words(causes: Counter[str]) -> str:
    return "; ".join(f"{count:,} x {cause}" for cause, count in causes.most_common(5))
