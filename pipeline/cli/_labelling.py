"""The commands that get aspects and labels: `discover`, `label` and `suggest`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from aspectkit.errors import InputError
from aspectkit.pipeline.cli import _options as o

Count = Annotated[int, Option("--count", "-n", min=1, help="How many reviews.")]


def _endpoint_option(text: str, metavar: str | None = None) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="The endpoint")


@o.reading_options("text_column sheet encoding")
def discover(
    source: Annotated[Path | None, Argument(metavar="[FILE]", help="A file of reviews.")] = None,
    *,
    out: Annotated[Path, Option(help="The description file to write (.toml).")],
    describe: o.Describe = None,
    assignments: o.Assignments = None,
    **flags: Any,
) -> None:
    """Propose aspects from the reviews, as a description file to edit and give to --describe.

    With --describe, copy that description out, and add what the reviews show that it lacks.
    """
    from aspectkit.pipeline.commands._discover import discover_file

    discovery = discover_file(source, describe, out, o.plan_from("reader", None, None, assignments, **flags).config)
    for aspect, share, _ in discovery.proposals:
        print(f"{share:4.0%}  {aspect.name}: {', '.join(aspect.words)}")
    print(f"{len(discovery.given + discovery.proposals)} aspects are in {out}. Delete, merge or add any that you like.")


@o.reading_options("text_column id_column sheet encoding")
def label(
    source: Annotated[Path, Argument(metavar="FILE", help="A file of reviews.")],
    *,
    describe: Annotated[str, Option(metavar="ASPECTS", help="A description file, or a built-in one's name.")],
    llm: Annotated[str, _endpoint_option("Where the reviews are sent, as in http://127.0.0.1:8080/v1.", "URL")],
    llm_model: Annotated[str, _endpoint_option("The model to ask there.", "NAME")],
    out: Annotated[Path, Option(help="The labelled file: .csv, .tsv, .jsonl or .xlsx.")],
    count: Count = 200,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the token estimate, and send nothing.")] = False,
    concurrency: Annotated[int, _endpoint_option("How many requests at a time.")] = 4,
    timeout: Annotated[float, _endpoint_option("Seconds to wait for a reply.")] = 120,
    max_tokens: Annotated[int, _endpoint_option("The longest reply, with its reasoning.")] = 4096,
    extra_body: Annotated[str, _endpoint_option("Further fields for each request.", "JSON")] = "{}",
    **flags: Any,
) -> None:
    """Have a language model at an OpenAI-compatible endpoint label well-spread reviews, into a file for `train`.

    Any key is read from OPENAI_API_KEY. Replies are kept beside --out, so a rerun pays for no review twice.
    """
    from aspectkit.pipeline.commands._label import label_file
    from aspectkit.pipeline.llm._endpoint import Endpoint

    endpoint = Endpoint(llm, llm_model, concurrency, timeout, max_tokens, _json_object(extra_body))
    with endpoint.client:
        print(label_file(source, out, describe, endpoint, count, o.data_from(**flags), dry_run))


def _json_object(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text).items())
    except (AttributeError, ValueError):
        raise InputError(f'--extra-body takes a JSON object such as {{"top_k": 1}}, and was given {text}') from None


@o.reading_options("text_column sheet encoding")
def suggest(
    model: o.Model,
    source: Annotated[Path, Argument(metavar="UNLABELLED", help="A file of reviews to choose from.")],
    *,
    out: Annotated[Path, Option(help="The workbook to label (.xlsx).")],
    count: Count = 200,
    random: Annotated[bool, Option("--random", help="Draw a random sample, as `report --checked` needs.")] = False,
    device: o.Device = "auto",
    **flags: Any,
) -> None:
    """Write reviews to label into a workbook, which `train` takes back beside the first file.

    It picks those that the model doubts most. In our tests that has not beaten random choice.
    """
    from aspectkit.pipeline.commands._suggest import suggest_file

    settings = o.data_from(**flags)
    print(f"{suggest_file(model, source, out, count, settings, device, random):,} reviews to label are in {out}")
