"""Dynamic batching: requests that wait at the same time are predicted together, which costs far less."""

import asyncio
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any

from aspectkit.pipeline.server._messages import Reviews
from aspectkit.pipeline.system._system import System

_MOST_CHARACTERS = 50_000  # in a batch of several requests, so that none waits long for the others


@dataclass(frozen=True)
class _Waiting:
    request: Reviews
    answers: asyncio.Future

    @property
    def asks(self) -> tuple[bool, bool]:
        return self.request.probabilities, self.request.evidence


class Batcher:
    """No request is held back to fill a batch: one is made of whatever came while the last was predicted."""

    def __init__(self, system: System[Any]) -> None:
        self._system = system
        self._queue: deque[_Waiting] = deque()
        self._worker: asyncio.Task | None = None
        # A prediction uses every core, and torch keeps buffers for each thread that calls it. So one makes them all.
        self._thread = ThreadPoolExecutor(1)

    async def answers(self, request: Reviews) -> list[dict[str, Any]]:
        waiting = _Waiting(request, asyncio.get_running_loop().create_future())
        self._queue.append(waiting)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await waiting.answers

    def _next_batch(self) -> list[_Waiting]:
        """The oldest request, and as many as fit of those that ask for the same."""
        batch = [self._queue.popleft()]
        characters = sum(map(len, batch[0].request.texts))
        others: deque[_Waiting] = deque()
        for waiting in self._queue:
            size = sum(map(len, waiting.request.texts))
            if waiting.asks == batch[0].asks and characters + size <= _MOST_CHARACTERS:
                batch.append(waiting)
                characters += size
            else:
                others.append(waiting)
        self._queue = others
        return batch

    def _predict(self, batch: list[_Waiting]) -> list[list[dict[str, Any]]]:
        texts = [text for waiting in batch for text in waiting.request.texts]
        answers = iter(self._system.predict(texts, *batch[0].asks).to_answers())
        return [list(islice(answers, len(waiting.request.texts))) for waiting in batch]

    async def _work(self) -> None:
        while self._queue:
            await self._answer(self._next_batch())

    async def _answer(self, batch: list[_Waiting]) -> None:
        try:
            results = await asyncio.wrap_future(self._thread.submit(self._predict, batch))
        except Exception as error:
            if len(batch) > 1:  # one request's failure is not the others'
                for waiting in batch:
                    await self._answer([waiting])
            elif not batch[0].answers.done():
                batch[0].answers.set_exception(error)
            return
        for waiting, answers in zip(batch, results, strict=True):
            if not waiting.answers.done():  # as it is when the server is stopping
                waiting.answers.set_result(answers)
