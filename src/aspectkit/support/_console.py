"""Notes and progress bars. Both go to stderr, which leaves stdout to results."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from rich.console import Console
from rich.progress import Progress, TimeRemainingColumn

_SECONDS_BETWEEN_LOG_LINES = 30
_silent: ContextVar[bool] = ContextVar("silent", default=False)


@contextmanager
def silenced(silent: bool = True) -> Iterator[None]:
    token = _silent.set(silent)
    try:
        yield
    finally:
        _silent.reset(token)


def note(message: str) -> None:
    if not _silent.get():
        print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, total: float, start: float = 0) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the amount done so far. A terminal gets a bar, and a log a line now and then."""
    if sys.stderr.isatty() and not _silent.get():
        columns = (*Progress.get_default_columns()[:-1], TimeRemainingColumn(elapsed_when_finished=True))
        with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
            task = bar.add_task(title, total=total, completed=int(start))
            yield lambda done: bar.update(task, completed=done)
            bar.update(task, completed=total)
        return
    began = spoke = time.monotonic()

    def log(done: float) -> None:
        nonlocal spoke
        now = time.monotonic()
        if now - spoke >= _SECONDS_BETWEEN_LOG_LINES and start < done < total:
            spoke = now
            left = timedelta(seconds=round((now - began) * (total - done) / (done - start)))
            note(f"{title}: {done / total:.0%}, {left} left")

    yield log
    note(f"{title}: done in {timedelta(seconds=round(time.monotonic() - began))}")
