"""Options that several commands share."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from aspectkit.pipeline.settings._config import Data
    from aspectkit.pipeline.settings._presets import Plan

_SETTINGS, _FILES = "Settings", "Reading files"

Model = Annotated[Path, Argument(help="A saved model, or the output folder of `run`.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Valid = Annotated[Path | None, Option(help="A labelled file to score the model on.")]
Unlabelled = Annotated[list[Path] | None, Option(help="Reviews without labels; may be repeated.")]
Describe = Annotated[
    str | None,
    Option(metavar="ASPECTS", help="A description to learn from: restaurants, hotels, shopping, apps, or a TOML file."),
]
Cache = Annotated[Path | None, Option(help="A folder for vectors and pretrained parts, to share between commands.")]
Cluster = Annotated[str | None, Option(metavar="HOST:PORT", help="A Ray cluster to share the work out to.")]
Minutes = Annotated[float | None, Option(min=0, help="Stop training then, and go on with the finished folds.")]

_PRESETS = (
    "auto, competition, paper, linear, fast, student, reader, bert, xlm-r, best, attentionxml, rbagc; "
    "for label sets also sgm, wsabie, k-wsabie."
)
Preset = Annotated[str | None, Option(help=_PRESETS, rich_help_panel=_SETTINGS)]
ConfigFile = Annotated[Path | None, Option("--config", help="A TOML file of settings.", rich_help_panel=_SETTINGS)]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="One setting; may be repeated.", rich_help_panel=_SETTINGS),
]

_READING = {
    "text_column": Annotated[
        list[str] | None,
        Option(
            help="The column of reviews. Several, repeated or with commas between, are joined.", rich_help_panel=_FILES
        ),
    ],
    "id_column": Annotated[str | None, Option(help="The column of ids.", rich_help_panel=_FILES)],
    "aspects": Annotated[str | None, Option(help="The aspect columns, with commas between.", rich_help_panel=_FILES)],
    "labels": Annotated[
        str | None,
        Option(
            help="For label sets: the column of lists, or the 0/1 columns with commas between.", rich_help_panel=_FILES
        ),
    ],
    "separator": Annotated[str | None, Option(help="What parts the labels in a cell.", rich_help_panel=_FILES)],
    "classes": Annotated[
        str | None, Option(help='Every label, as in "A=positive,B=negative,C".', rich_help_panel=_FILES)
    ],
    "blank": Annotated[
        Literal["absent", "unknown"] | None,
        Option(help="A blank label is not mentioned (the default), or unknown.", rich_help_panel=_FILES),
    ],
    "sheet": Annotated[
        str | None,
        Option(help="The sheet of a workbook, or the key of the list in a JSON file.", rich_help_panel=_FILES),
    ],
    "encoding": Annotated[str | None, Option(help="The encoding of text files.", rich_help_panel=_FILES)],
}
Command = Callable[..., None]


def reading_options(names: str = " ".join(_READING)) -> Callable[[Command], Command]:
    """Give a command the options that say how to read files, or those named. They reach it as its `**flags`."""

    def decorate(command: Command) -> Command:
        *own, flags = inspect.signature(command).parameters.values()
        option = flags.replace(kind=flags.KEYWORD_ONLY, default=None)
        added = [option.replace(name=name, annotation=_READING[name]) for name in names.split()]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return command

    return decorate


def _items(text: str) -> list[str]:
    return [item.strip() for item in re.split("[,，]", text) if item.strip()]


def _data_settings(
    aspects: str | None = None,
    classes: str | None = None,
    labels: str | None = None,
    text_column: list[str] | None = None,
    **others: str | None,
) -> dict[str, Any]:
    from aspectkit.features.corpora._label_words import KNOWN, fold_label
    from aspectkit.features.tables._joining import JOINER

    settings: dict[str, Any] = {key: value for key, value in others.items() if value is not None}
    if text_column:
        settings["text_column"] = JOINER.join(text_column)
    if aspects:
        settings["aspects"] = _items(aspects)
    if labels:
        settings["labels"] = _items(labels)
    if classes:
        pairs = [[part.strip() for part in item.partition("=")] for item in _items(classes)]
        settings["classes"] = {word: meaning or KNOWN.get(fold_label(word), "other") for word, _, meaning in pairs}
    return {"data": settings} if settings else {}


def data_from(**flags: Any) -> "Data":
    from aspectkit.pipeline.settings._presets import validate

    return validate(_data_settings(**flags)).data


def plan_from(
    default: str,
    preset: str | None,
    config: Path | None,
    assignments: list[str] | None,
    cluster: str | None = None,
    minutes: float | None = None,
    **flags: Any,
) -> "Plan":
    from aspectkit.pipeline.settings._presets import read_plan

    given = {key: value for key, value in (("cluster", cluster), ("folds.minutes", minutes)) if value is not None}
    return read_plan(preset, default, config, assignments or []).changed(given | _data_settings(**flags))
