"""The commands, and how their failures reach the user."""

import errno
import io
import os
import re
import sys
from typing import Annotated, Any

import typer

from aspectkit.errors import AspectkitError, InputError
from aspectkit.pipeline.cli import _fitting, _improving, _labelling, _parts, _reporting, _scoring, _using
from aspectkit.pipeline.runtime._allocator import tune_memory

_COMMANDS = (
    _reporting.analyse,
    *(_improving.run, _fitting.train, _using.predict, _scoring.evaluate, _scoring.compare, _scoring.check),
    *(_improving.leaderboard, _improving.tune, _improving.blend, _using.export, _reporting.report),
    *(_labelling.suggest, _using.serve, _labelling.discover, _labelling.label),
)
_OUT_OF_MEMORY = re.compile("out of memory|allocate memory|not enough memory|ALLOC_FAILED")  # as torch says it
_STYLE: dict[str, Any] = {"no_args_is_help": True, "add_completion": False, "pretty_exceptions_enable": False}


def _show_version(asked: bool) -> None:
    if asked:
        import aspectkit

        print(f"aspectkit {aspectkit.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Say, for each aspect of a review, whether it is praised, neutral, criticised or not mentioned."""


def make_app() -> typer.Typer:
    app = typer.Typer(callback=_root, **_STYLE)
    for command in _COMMANDS:
        app.command()(command)
    app.command("analyze", hidden=True)(_reporting.analyse)
    elmo = typer.Typer(help="Pretrain, cache and export ELMo.", **_STYLE)
    for step in (_parts.pretrain, _parts.embed, _parts.export):
        elmo.command()(step)
    segmenter = typer.Typer(help="Make a word segmenter.", **_STYLE)
    segmenter.command("train")(_parts.train_segmenter)
    app.add_typer(elmo, name="elmo")
    app.add_typer(segmenter, name="segmenter")
    return app


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Chinese must not fail in a terminal that cannot show it
            stream.reconfigure(errors="backslashreplace", encoding=None if stream.isatty() else "utf-8")
    tune_memory()
    try:
        make_app()(arguments, prog_name="aspectkit")
    except AspectkitError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cause = os.strerror(error.errno) if error.errno else str(error)
        advice = " Finished work is kept: free some space and run the same command again." if full else ""
        print(f"Error: {f'{error.filename}: ' if error.filename else ''}{cause}.{advice}", file=sys.stderr)
        sys.exit(1 if full else 2)
    except (MemoryError, RuntimeError) as error:
        if not (isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error))):
            raise
        print(
            "Error: out of memory. Finished work is kept. To train in less, lower training.batch, bert.tune or jobs "
            "with --set; to leave a full GPU, choose the device cpu.",
            file=sys.stderr,
        )
        sys.exit(1)
