"""The command ``cesaro solve``."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cesaro.cli.convert import check_output
from cesaro.errors import ModelError

if TYPE_CHECKING:
    from cesaro.planning import Solution

_MOST_ROWS = 30
_TABLES = ".csv", ".tsv", ".txt", ".xlsx"


def solve(
    model: Annotated[
        str,
        typer.Argument(help="The model: a file, a built-in name, gym:NAME or file.py:function."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a row for each state to this .csv or .xlsx file."),
    ] = None,
    minimize: Annotated[
        bool, typer.Option("--minimize", help="Read the rewards as costs, and minimize them.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
) -> None:
    """Show the optimal gain, and each state's action, bias, gap and share of time."""
    from cesaro import loading, planning
    from cesaro._util import tables, text

    if out is not None:
        if out.suffix.lower() not in _TABLES:
            raise ModelError(f"{out} should end in {', '.join(_TABLES)}")
        check_output(model, out, force)
    mdp = loading.load_mdp(model)
    solution = planning.solve(mdp, minimize=minimize)
    columns = _columns(solution)
    gain = tables.number(float(mdp.start @ solution.gain), 10)
    title = (
        f"{mdp.name}: {'least average cost' if minimize else 'optimal gain'} {gain} "
        f"per {'unit of time' if mdp.timing else 'step'}"
        + " from the start"
        * bool(solution.gain.min() < solution.gain.max())
    )
    if out is not None:
        from cesaro.formats._tabular.writer import write_table

        write_table(out, columns)
        typer.echo(text.terminal(title))
        typer.echo(text.terminal(f"wrote {out}: {text.counted(mdp.n_states, 'state')}"))
        return
    heads = ["state", "action", "bias", "gap", "share"]
    rows = [
        [
            "" if it is None else tables.number(it, 6) if isinstance(it, float) else str(it)
            for it in row
        ]
        for row in zip(*(columns[head][:_MOST_ROWS] for head in heads), strict=True)
    ]
    note = (
        f"... and {hidden:,} more, which --out writes"
        if (hidden := mdp.n_states - len(rows))
        else ""
    )
    typer.echo(tables.as_text([tables.Table(title, rows, heads, note)]))


def _columns(solution: "Solution") -> dict[str, list[Any]]:
    """The solution's frame as cells: labels as text, and a blank for a gap with no other action."""
    from cesaro.formats._tabular.writer import protect
    from cesaro.model import policy_pairs

    mdp, columns = solution.mdp, {}
    for name, column in solution.frame.items():
        columns[name] = values = column.tolist()
        if column.dtype.kind not in "biuf":
            columns[name] = [None if it is None else str(it) for it in values]
    if mdp.state_labels:
        columns["state"] = protect(mdp.state_labels)
    if labels := mdp.pair_labels:
        columns["action"] = protect(
            [labels[it] for it in policy_pairs(mdp, solution.policy).tolist()]
        )
    columns["gap"] = [None if math.isinf(it) else it for it in columns["gap"]]
    return columns


def register(app: typer.Typer) -> None:
    """Add this module's commands."""
    app.command()(solve)
