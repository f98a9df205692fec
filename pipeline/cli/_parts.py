"""Commands for single stages: ELMo and the segmenter."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from aspectkit.pipeline.cli import _options as o

Texts = Annotated[list[Path], Argument(help="Files of reviews.")]
Elmo = Annotated[Path, Argument(help="A folder from `elmo pretrain`, one of AllenNLP's, or a saved model.")]


def pretrain(
    files: Texts,
    *,
    out: Annotated[Path, Option(help="The folder of the ELMo.")],
    size: Annotated[str | None, Option(help="cpu, small or original.")] = None,
    config: o.ConfigFile = None,
    assignments: o.Assignments = None,
) -> None:
    """Pretrain ELMo on reviews, alone or under torchrun. A rerun goes on from the last checkpoint."""
    from aspectkit.pipeline.commands._elmo import pretrain_elmo

    plan = o.plan_from("competition", None, config, assignments)
    pretrain_elmo(files, out, plan.changed({"elmo.size": size} if size else {}).config)


def embed(
    elmo: Elmo,
    files: Texts,
    *,
    out: Annotated[Path, Option(help="The cache folder, which `run --cache` takes.")],
    config: o.ConfigFile = None,
    assignments: o.Assignments = None,
) -> None:
    """Cache the ELMo vectors of reviews."""
    from aspectkit.pipeline.commands._elmo import embed_files

    print(f"Vectors: {embed_files(elmo, files, out, o.plan_from('competition', None, config, assignments).config)}")


def export(elmo: Elmo, *, out: Annotated[Path, Option(help="The folder to write.")]) -> None:
    """Write an ELMo in AllenNLP's format."""
    from aspectkit.pipeline.commands._elmo import export_elmo

    export_elmo(elmo, out)
    print(f"AllenNLP files: {out}")


def train_segmenter(
    file: Annotated[Path, Argument(help="One sentence a line, with spaces between the words.")],
    *,
    out: Annotated[Path, Option(help="The folder of the LTP model.")],
    valid: Annotated[Path | None, Option(help="More such sentences, to score the model on.")] = None,
    epochs: Annotated[int, Option(min=1, help="Passes over the sentences.")] = 10,
) -> None:
    """Train an LTP segmenter."""
    from aspectkit.features.corpora._segmented import read_sentences
    from aspectkit.features.text import _ltp

    held_out = read_sentences(valid) if valid else None
    _ltp.train(read_sentences(file), out, epochs)
    if held_out:
        print(f"Word F1 on {valid}: {_ltp.word_f1(_ltp.load(_ltp.locate(str(out))), held_out):.4f}")
    print(f"LTP model: {out}")
