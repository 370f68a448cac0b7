"""The command ``cesaro convert``."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from cesaro.cli.parameters import Model, flag
from cesaro.errors import ModelError


def convert(
    model: Model,
    output: Annotated[
        Path, typer.Argument(help="The file to write: .csv, .xlsx, .json, .npz or .drn.")
    ],
    force: Annotated[bool, flag("--force", "Replace OUTPUT if it exists.")] = False,
) -> None:
    """Write a model as a file in another format.

    A file's options follow a colon, as in farm.csv:columns=state:from,next_state:to.
    """
    from cesaro import formats, loading, lq

    check_output(model, output, force)
    with warnings.catch_warnings(
        record=True, action="always", category=formats.LossWarning
    ) as lost:
        mdp = loading.load(model)
        linear = isinstance(mdp, lq.System)
        (lq.save if linear else formats.save)(mdp, output)
    for note in lost:
        typer.echo(f"note: {note.message}", err=True)
    rest = f"{mdp.n_inputs:,} inputs" if linear else f"{mdp.n_pairs:,} pairs"
    typer.echo(f"wrote {output}: {mdp.n_states:,} states, {rest}")


def check_output(model: str, output: Path, force: bool) -> None:
    """Refuse to replace the model's own file, and any other without `force`."""
    from cesaro import loading

    source = loading.parse(model)
    if output.exists():
        if source.kind == "file" and Path(source.name).exists() and output.samefile(source.name):
            raise ModelError(f"{output} is the input itself; choose another name")
        if not force:
            raise ModelError(f"{output} exists; add --force to replace it")
